// Queue passes items from many producers to one consumer through a ring in the
// consumer's memory, with no messages.
//
// A producer draws a ticket with FetchAdd, and Puts its item and then a sequence number
// into the ticket's slot. The consumer, rank 0, Waits for each sequence number in turn. It
// checks that every item arrives once, intact and in its producer's order.
//
//	weft run -n 4 ./examples/queue
//	weft run -n 4 --fake-hosts 2 ./examples/queue -slots 1
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"

	"github.com/weft/weft/proc"
)

func main() {
	items := flag.Int("items", 10_000, "`number` of items from each producer")
	slots := flag.Int("slots", 64, "`number` of items that the queue holds")
	flag.Parse()

	proc.Main(func(ctx context.Context, world *proc.Comm) error {
		return run(ctx, world, *items, *slots, os.Stdout)
	})
}

// run is what every rank does. Only the consumer writes to out.
func run(ctx context.Context, world *proc.Comm, items, slots int, out io.Writer) error {
	switch {
	case world.Size() < 2:
		return errors.New("a consumer needs producers: start at least 2 ranks")
	case items < 0 || slots < 1:
		return fmt.Errorf("-items %d must be at least 0, and -slots %d at least 1", items, slots)
	}
	q, err := open(ctx, world, slots)
	if err != nil {
		return err
	}
	if world.Rank() == consumerRank {
		err = consume(ctx, q, world.Size()-1, items, out)
	} else {
		err = produce(ctx, q, world.Rank(), items)
	}
	if err != nil {
		return err
	}
	return q.close(ctx)
}

// itemOf returns an item whose value shows whether it was mixed up with another.
func itemOf(producer, serial uint64) item {
	return item{producer, serial, (producer<<40 + serial) * 0x9e3779b97f4a7c15}
}

func produce(ctx context.Context, q *queue, rank, items int) error {
	for serial := range uint64(items) {
		if err := q.push(ctx, itemOf(uint64(rank), serial)); err != nil {
			return err
		}
	}
	return nil
}

func consume(ctx context.Context, q *queue, producers, items int, out io.Writer) error {
	taken := map[uint64]uint64{} // by producer
	for range producers * items {
		got, err := q.pop(ctx)
		if err != nil {
			return err
		}
		serial := taken[got.Producer]
		if got.Producer-1 >= uint64(producers) || serial == uint64(items) || got != itemOf(got.Producer, serial) {
			return fmt.Errorf("%+v is damaged or out of order, after %d items from that producer", got, serial)
		}
		taken[got.Producer]++
	}
	fmt.Fprintf(out, "%d items from each of %d producers arrived once, intact and in order\n", items, producers)
	return nil
}
