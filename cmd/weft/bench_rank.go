package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/weft/weft/proc"
)

// measureLaunchedJob joins the job that the environment describes and measures
// it, unless that is a job of one rank. It reports whether it did, and exits if
// that fails. Asking proc keeps the knowledge of launchers in one place.
func (o *benchOptions) measureLaunchedJob() (measured bool) {
	var opts []proc.Option
	if len(o.transports) == 1 {
		opts = append(opts, proc.WithTransport(o.transports[0]))
	}
	proc.Main(func(ctx context.Context, world *proc.Comm) error {
		// A rank that this command started never starts ranks in its turn.
		if measured = world.Size() > 1 || o.raw; !measured {
			return nil
		}
		return o.measureAsRank(ctx, world)
	}, opts...)
	return measured
}

func (o *benchOptions) measureAsRank(ctx context.Context, world *proc.Comm) error {
	switch {
	case o.compare:
		return errors.New("--compare starts jobs of its own, so run it without a launcher")
	case len(o.transports) > 1:
		return errors.New("under a launcher there is one job, so --transport takes one name")
	case o.ranks != 0 && o.ranks != world.Size():
		return fmt.Errorf("-n is %d, but the launcher started %d ranks", o.ranks, world.Size())
	}
	if world.Rank() == 0 && !o.raw {
		printResultHeading(os.Stdout)
	}
	for _, b := range o.benchmarks {
		for _, size := range b.Sizes {
			result, err := b.Measure(ctx, world, size, o.budget)
			switch {
			case err != nil:
				return err
			case world.Rank() != 0:
			case o.raw:
				fmt.Printf(rawResultFormat, size, result.Median, result.P99, result.Mean)
			default:
				printResult(os.Stdout, b, result.Transport, size, result)
			}
		}
	}
	return nil
}
