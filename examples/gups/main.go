// Gups updates random words of a table that is spread over all the ranks, and
// reports the rate in GUPS: billions of updates a second.
//
// No rank knows which updates are coming to it, and none needs to: each is one
// Accumulate on a window. At the end every rank checks its part of the table
// against a serial replay. The idea is that of HPC Challenge's RandomAccess, but
// the random numbers differ, and not one update may be lost.
//
//	weft run -n 4 ./examples/gups
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/weft/weft/osc"
	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/coll"
)

type problem struct {
	words   int // of the table, on each rank
	updates int // by each rank
}

func main() {
	var p problem
	flag.IntVar(&p.words, "words", 1<<19, "`number` of 64-bit words on each rank")
	flag.IntVar(&p.updates, "updates", 1<<21, "`number` of updates that each rank makes")
	flag.Parse()

	proc.Main(func(ctx context.Context, world *proc.Comm) error {
		return run(ctx, world, p, os.Stdout)
	})
}

// run is what every rank does. Only rank 0 writes to out.
func run(ctx context.Context, world *proc.Comm, p problem, out io.Writer) error {
	if min(p.words, p.updates) < 1 {
		return fmt.Errorf("-words %d and -updates %d must both be positive", p.words, p.updates)
	}
	table, err := osc.Allocate[uint64](ctx, world, p.words)
	if err != nil {
		return err
	}
	start := time.Now()
	if err := update(ctx, world, table, p); err != nil {
		return err
	}
	// This rank's updates are complete. After the barrier everyone's are, and it
	// may read its own part.
	if err := coll.Barrier(ctx, world); err != nil {
		return err
	}
	elapsed := time.Since(start)

	wrong := []int64{wrongWords(table.Local(), world.Rank(), world.Size(), p)}
	if err := coll.Reduce(ctx, world, 0, wrong, wrong, proc.Sum); err != nil {
		return err
	}
	if err := table.Free(ctx); err != nil || world.Rank() != 0 {
		return err
	}
	updates := int64(p.updates) * int64(world.Size())
	fmt.Fprintf(out, "table    %d words on each of %d ranks\n", p.words, world.Size())
	fmt.Fprintf(out, "updates  %d in %v\n", updates, elapsed.Round(time.Microsecond))
	fmt.Fprintf(out, "rate     %.3g GUPS\n", float64(updates)/1e9/elapsed.Seconds())
	fmt.Fprintf(out, "wrong    %d words against a serial replay\n", wrong[0])
	if wrong[0] != 0 {
		return fmt.Errorf("%d words differ from a serial replay", wrong[0])
	}
	return nil
}
