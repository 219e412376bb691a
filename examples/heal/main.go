// Heal runs a simulation to the same answer, whichever ranks die on the way.
//
// The cells of a ring mix with their neighbours at each step. They lie in shards, which are dealt
// out afresh among the ranks of each generation, and committed after every step.
//
//	weft run -n 4 --restarts 10 ./examples/heal -steps 200 -pace 50ms
//
// Kill any of its processes meanwhile, and the checksum at the end stays the same. With
// -checkpoints, a job that was stopped goes on where it was, on any number of ranks.
package main

import (
	"context"
	"flag"
	"fmt"
	"time"

	"github.com/weft/weft/proc/elastic"
)

var (
	steps       = flag.Int64("steps", 100, "`number` of steps")
	pace        = flag.Duration("pace", 0, "pause in each step")
	checkpoints = flag.String("checkpoints", "", "`folder` in which to keep a checkpoint")
	every       = flag.Int64("every", 10, "`number` of steps between checkpoints")
)

func main() {
	flag.Parse()
	elastic.Main(simulate)
}

// simulate goes on from the last commit. Any error that a change of members causes only has it called again.
func simulate(ctx context.Context, g *elastic.Generation) (err error) {
	r := ring{world: g.World}
	if *checkpoints != "" {
		r.State, err = g.Resume(ctx, *checkpoints, r.owns)
	} else {
		r.State, err = g.Restore(ctx, r.owns)
	}
	if err != nil {
		return err
	}
	if r.Step == 0 {
		r.seed()
	}
	if r.Step > *steps {
		return fmt.Errorf("the checkpoint is of step %d, which is beyond the last", r.Step)
	}
	for first := r.Step + 1; r.Step < *steps; {
		if err := step(ctx, g, &r); err != nil {
			return err
		}
		if r.Step == first && g.World.Rank() == 0 {
			fmt.Printf("generation %d: %d ranks have done step %d\n", g.Number, g.World.Size(), r.Step)
		}
	}
	sum, err := r.checksum(ctx)
	if err == nil && g.World.Rank() == 0 {
		fmt.Printf("checksum %016x\n", sum)
	}
	return err
}

func step(ctx context.Context, g *elastic.Generation, r *ring) error {
	select {
	case <-time.After(*pace):
	case <-ctx.Done():
		return ctx.Err()
	}
	if err := r.advance(ctx); err != nil {
		return err
	}
	if err := g.Commit(ctx, r.State); err != nil {
		return err
	}
	if *checkpoints != "" && r.Step%max(*every, 1) == 0 {
		return g.Checkpoint(ctx, *checkpoints)
	}
	return nil
}
