// Hashtable counts keys in a hash table that is spread over all the ranks.
//
// Every rank adds random keys from the same small range, so ranks race to insert
// a key and to count it. No rank ever receives a request: a slot is claimed with
// CompareAndSwap, wherever it lies. At the end the ranks look up every key, and
// compare with the counts that each works out alone.
//
//	weft run -n 4 ./examples/hashtable
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"iter"
	"math/rand/v2"
	"os"
	"time"

	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/coll"
)

type problem struct {
	keys  int // they run from 1 to this
	adds  int // by each rank
	slots int // on each rank
}

func main() {
	var p problem
	flag.IntVar(&p.keys, "keys", 4000, "`number` of possible keys")
	flag.IntVar(&p.adds, "adds", 5000, "`number` of keys that each rank adds")
	flag.IntVar(&p.slots, "slots", 8192, "`number` of slots on each rank")
	flag.Parse()

	proc.Main(func(ctx context.Context, world *proc.Comm) error {
		return run(ctx, world, p, os.Stdout)
	})
}

// keysOf yields the keys that a rank adds, which are the same whoever asks.
func (p problem) keysOf(rank int) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		random := rand.New(rand.NewPCG(uint64(rank), 0))
		for range p.adds {
			if !yield(1 + random.Uint64N(uint64(p.keys))) {
				return
			}
		}
	}
}

// run is what every rank does. Only rank 0 writes to out.
func run(ctx context.Context, world *proc.Comm, p problem, out io.Writer) error {
	if min(p.keys, p.adds, p.slots) < 1 {
		return fmt.Errorf("-keys %d, -adds %d and -slots %d must all be positive", p.keys, p.adds, p.slots)
	}
	t, err := openTable(ctx, world, p.slots)
	if err != nil {
		return err
	}
	start := time.Now()
	inserted, err := fill(ctx, world, t, p)
	if err != nil {
		return err
	}
	elapsed := time.Since(start)

	if err := check(ctx, world, t, p, inserted); err != nil {
		return err
	}
	// Closing waits for all the ranks, so it succeeds only if all their checks did.
	if err := t.close(ctx); err != nil || world.Rank() != 0 {
		return err
	}
	fmt.Fprintf(out, "table  %d slots on each of %d ranks\n", p.slots, world.Size())
	fmt.Fprintf(out, "adds   %d, of %d distinct keys\n", p.adds*world.Size(), inserted)
	fmt.Fprintf(out, "time   %v\n", elapsed.Round(time.Microsecond))
	fmt.Fprintln(out, "check  every count agrees with a serial one")
	return nil
}

// fill adds this rank's keys. It returns once all ranks have added theirs, with
// the number of keys that they inserted between them.
func fill(ctx context.Context, world *proc.Comm, t *table, p problem) (int64, error) {
	insertions := []int64{0}
	for key := range p.keysOf(world.Rank()) {
		inserted, err := t.add(ctx, key)
		if err != nil {
			return 0, err
		}
		if inserted {
			insertions[0]++
		}
	}
	err := coll.Allreduce(ctx, world, insertions, insertions, proc.Sum)
	return insertions[0], err
}

// check compares the table with a map. The ranks share the keys to look up,
// including those that nobody added.
func check(ctx context.Context, world *proc.Comm, t *table, p problem, inserted int64) error {
	want := map[uint64]uint64{}
	for rank := range world.Size() {
		for key := range p.keysOf(rank) {
			want[key]++
		}
	}
	if inserted != int64(len(want)) {
		return fmt.Errorf("%d keys were inserted, not %d", inserted, len(want))
	}
	for key := uint64(1 + world.Rank()); key <= uint64(p.keys); key += uint64(world.Size()) {
		got, err := t.count(ctx, key)
		if err != nil {
			return err
		}
		if got != want[key] {
			return fmt.Errorf("key %d has the count %d, not %d", key, got, want[key])
		}
	}
	return nil
}
