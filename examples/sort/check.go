package main

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"

	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/coll"
)

var (
	errOrder = errors.New("the keys are out of order")
	errKeys  = errors.New("the sorted keys are not the original ones")
)

// check reports whether the ranks' sorted slices, end to end, are their original
// keys in order. Every rank gets the same result.
func check(ctx context.Context, world *proc.Comm, original, sorted []uint64) error {
	// Exscan finds the highest key on the earlier ranks, even past empty ones.
	highest, earlier := []uint64{0}, []uint64{0}
	if len(sorted) > 0 {
		highest[0] = sorted[len(sorted)-1]
	}
	if err := coll.Exscan(ctx, world, highest, earlier, proc.Max); err != nil {
		return err
	}
	inOrder := []bool{slices.IsSorted(sorted) && (len(sorted) == 0 || earlier[0] <= sorted[0])}
	if err := coll.Allreduce(ctx, world, inOrder, inOrder, proc.And); err != nil {
		return err
	}
	if !inOrder[0] {
		return errOrder
	}

	sums := []uint64{checksum(original), checksum(sorted)}
	if err := coll.Allreduce(ctx, world, sums, sums, proc.Sum); err != nil {
		return err
	}
	if sums[0] != sums[1] {
		return errKeys
	}
	return nil
}

// checksum adds up a hash of each key, so the total over the ranks depends on
// which keys there are, and not on their order or their place.
func checksum(keys []uint64) (sum uint64) {
	for _, key := range keys {
		sum += rand.NewPCG(key, 1).Uint64()
	}
	return sum
}
