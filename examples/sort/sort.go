package main

import (
	"context"
	"slices"

	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/coll"
)

// oversampling is how many samples a rank contributes for each rank in the job. More
// of them make the shares more even.
const oversampling = 16

// sampleSort returns this rank's share of all the ranks' keys, in order. Each key
// travels once, straight to the rank on which it belongs. Equal keys end on one
// rank, so a key that is very common makes the shares uneven.
func sampleSort(ctx context.Context, world *proc.Comm, keys []uint64) ([]uint64, error) {
	keys = slices.Sorted(slices.Values(keys))
	splitters, err := chooseSplitters(ctx, world, keys)
	if err != nil {
		return nil, err
	}

	// Rank r gets the keys below splitter r that no earlier rank got.
	outgoing := make([][]uint64, world.Size())
	for rank, splitter := range splitters {
		end, _ := slices.BinarySearch(keys, splitter)
		outgoing[rank], keys = keys[:end], keys[end:]
	}
	outgoing[world.Size()-1] = keys

	// Alltoallv sizes its own result, so the ranks need not exchange counts first.
	incoming, err := coll.Alltoallv(ctx, world, outgoing)
	if err != nil {
		return nil, err
	}
	share := slices.Concat(incoming...)
	slices.Sort(share)
	return share, nil
}

// chooseSplitters returns the keys at which one rank's share ends and the next
// begins. Every rank sees the same samples, and so makes the same choice.
func chooseSplitters(ctx context.Context, world *proc.Comm, sorted []uint64) ([]uint64, error) {
	gathered, err := coll.Allgatherv(ctx, world, cutPoints(sorted, oversampling*world.Size()))
	if err != nil {
		return nil, err
	}
	samples := slices.Concat(gathered...)
	slices.Sort(samples)
	return cutPoints(samples, world.Size()), nil
}

// cutPoints returns the keys that cut sorted into so many parts of about equal
// length, or none if it is empty.
func cutPoints(sorted []uint64, parts int) []uint64 {
	if len(sorted) == 0 {
		return nil
	}
	points := make([]uint64, parts-1)
	for i := range points {
		points[i] = sorted[int64(i+1)*int64(len(sorted))/int64(parts)]
	}
	return points
}
