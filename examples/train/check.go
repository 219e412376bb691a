package main

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/coll"
)

// tolerance allows for rounding: the ranks add up the samples' gradients in
// another order than one process does.
const tolerance = 1e-9

// checkIdentical compares this rank's weights with rank 0's. It needs no
// tolerance, because an allreduce gives every rank the same bits.
func checkIdentical(ctx context.Context, world *proc.Comm, net network) error {
	first := net.weights()
	if err := coll.Bcast(ctx, world, 0, first); err != nil {
		return err
	}
	if !slices.Equal(first, net.weights()) {
		return errors.New("the weights differ from rank 0's")
	}
	return nil
}

// largestError trains a network on all the samples, with no messages, and
// compares net's weights with its own.
func largestError(net network, p problem) float64 {
	serial := trainAlone(newSamples(p.samples, 0, 1), p).weights()
	worst := 0.0
	for i, weight := range net.weights() {
		worst = max(worst, math.Abs(weight-serial[i]))
	}
	return worst
}

func trainAlone(s samples, p problem) network {
	net := newNetwork(p.width)
	for range p.steps {
		slopes := net.misses(s)
		for _, l := range slices.Backward(net) {
			slopes = l.backward(slopes)
		}
		net.descend(p.samples)
	}
	return net
}
