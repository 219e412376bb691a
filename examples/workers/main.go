// Workers counts primes with a master and workers, and survives the death of
// any worker but the last.
//
// Rank 0 is the master. It hands out ranges of numbers, one to a worker at a
// time. When a worker dies, the range that it held goes to another. At the end
// the master checks the total with a sieve.
//
//	weft run -n 4 ./examples/workers
//	weft run -n 4 --keep-going ./examples/workers -crashes 1
//
// Without --keep-going the launcher stops the job at the first death. With it
// the job finishes, though the launcher still exits with the dead rank's status.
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

const masterRank = 0

// The tags say what a message holds.
const (
	tagTask  = iota // a task, from the master
	tagCount        // the number of primes in it, from the worker
	tagStop         // nothing: the work is over
)

type problem struct {
	limit   int64 // the primes below this are counted
	crashes int   // so many workers, from rank 1 up, die on getting their first task
}

func main() {
	var p problem
	flag.Int64Var(&p.limit, "limit", 2_000_000, "count the primes below this `number`")
	flag.IntVar(&p.crashes, "crashes", 0, "`number` of workers that die with a task in hand")
	flag.Parse()

	proc.Main(func(ctx context.Context, world *proc.Comm) error {
		return run(ctx, world, p, os.Stdout)
	})
}

// run is what every rank does. Only the master writes to out.
func run(ctx context.Context, world *proc.Comm, p problem, out io.Writer) error {
	switch {
	case world.Size() < 2:
		return errors.New("a master needs workers: start at least 2 ranks")
	case p.limit < 0:
		return fmt.Errorf("-limit %d is negative", p.limit)
	case world.Rank() != masterRank:
		return work(ctx, world, world.Rank() <= p.crashes)
	}

	total, err := lead(ctx, world, divide(p.limit), out)
	if err != nil {
		return err
	}
	if want := sieve(p.limit); total != want {
		return fmt.Errorf("the workers counted %d primes, but a sieve finds %d", total, want)
	}
	fmt.Fprintf(out, "%d primes below %d, as a sieve confirms\n", total, p.limit)
	return nil
}
