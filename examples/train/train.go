package main

import (
	"context"
	"slices"

	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/coll"
)

// train does gradient descent on the samples of all ranks together.
//
// Gradients come out one layer at a time, from the last to the first. Each sum
// starts as soon as its gradient is ready, and advances with no further call
// while the rank computes the rest. Collectives match by the order of the calls,
// so several can be under way at once.
func train(ctx context.Context, world *proc.Comm, net network, mine samples, p problem) error {
	sums := make([]*proc.Request, len(net))
	for range p.steps {
		slopes := net.misses(mine)
		for i, l := range slices.Backward(net) {
			slopes = l.backward(slopes)
			// The request owns l.gradient until it completes.
			sums[i] = coll.Iallreduce(world, l.gradient, l.gradient, proc.Sum)
		}
		if err := proc.WaitAll(ctx, sums...); err != nil {
			return err
		}
		net.descend(p.samples)
	}
	return nil
}
