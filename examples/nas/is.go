package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/weft/weft/proc/coll"
)

// A probe is a key whose place among the sorted ones is known. At each iteration that moves by one.
type probe struct{ index, place, step int }

var isClasses = map[string]struct {
	keys, values int
	probes       []probe // as they would be at iteration 0
}{
	"S": {1 << 16, 1 << 11, []probe{{48427, 0, 1}, {17148, 18, 1}, {23627, 346, 1}, {62548, 64917, -1}, {4431, 65463, -1}}},
	"W": {1 << 20, 1 << 16, []probe{{357773, 1247, 1}, {934767, 11696, 1}, {875723, 1039987, -1}, {898999, 1043896, -1}, {404505, 1048018, -1}}},
	"A": {1 << 23, 1 << 19, []probe{{2112377, 103, 1}, {662041, 17522, 1}, {5336171, 123927, 1}, {3642833, 8288933, -1}, {4250760, 8388265, -1}}},
}

const buckets = 1024

// is ranks integer keys, ten times over, with two of them changed each time.
func is(ctx context.Context, r *run, class string) (values []value, err error) {
	const iterations = 10
	p := isClasses[class]
	first, end := r.share(r.world.Rank(), p.keys)
	s := &sorter{run: r, keys: make([]int32, end-first), bucketWidth: int32(p.values / buckets)}
	for i := range s.keys {
		s.keys[i] = keyAt(first+i, p.values)
	}
	misplaced := 0
	r.timed(ctx, func() {
		for iteration := 1; iteration <= iterations && r.err == nil; iteration++ {
			for index, key := range map[int]int{iteration: iteration, iteration + iterations: p.values - iteration} {
				if first <= index && index < end {
					s.keys[index-first] = int32(key)
				}
			}
			s.rank(ctx)
			places := make([]int64, len(p.probes))
			for i, probe := range p.probes {
				places[i] = s.placeOf(keyAt(probe.index, p.values))
			}
			values = nil
			for i, place := range sum(ctx, r, places) {
				probe := p.probes[i]
				values = append(values, value{fmt.Sprint("place of key ", probe.index), float64(place), float64(probe.place + iteration*probe.step), 0})
				if !values[i].verified() {
					misplaced++
				}
			}
		}
	})
	if r.err != nil {
		return nil, r.err
	}
	disorder, err := s.disorder(ctx, p.keys)
	return append(values, value{"wrong places in all iterations", float64(misplaced), 0, 0}, value{"keys out of order", float64(disorder), 0, 0}), err
}

// keyAt returns a key as it is at first: the mean of four random numbers.
func keyAt(index, values int) int32 {
	numbers := usualSeed.after(4 * index)
	return int32(float64(values/4) * (numbers.next() + numbers.next() + numbers.next() + numbers.next()))
}

// A sorter gives each rank the keys of a range of values, and counts those.
type sorter struct {
	*run
	keys        []int32
	bucketWidth int32

	outgoing, received []int32
	low                int32 // the least value of this rank's range
	before             []int // for each value of that, how many of all the keys are less
}

func (s *sorter) rank(ctx context.Context) {
	own := make([]int64, buckets)
	for _, key := range s.keys {
		own[key/s.bucketWidth]++
	}
	starts, totals := offsets(own), offsets(sum(ctx, s.run, slices.Clone(own)))
	s.outgoing = slices.Grow(s.outgoing[:0], len(s.keys))[:len(s.keys)]
	next := slices.Clone(starts)
	for _, key := range s.keys {
		bucket := key / s.bucketWidth
		s.outgoing[next[bucket]] = key
		next[bucket]++
	}

	// Each rank takes the buckets that start within its share of the sorted keys.
	bounds, parts := []int{0}, make([][]int32, s.world.Size())
	for rank := range parts {
		_, end := s.share(rank, totals[buckets])
		bound, _ := slices.BinarySearch(totals, end)
		bounds, parts[rank] = append(bounds, bound), s.outgoing[starts[bounds[rank]]:starts[bound]]
	}
	s.weft(func() (err error) {
		parts, err = coll.Alltoallv(ctx, s.world, parts)
		return err
	})
	if s.err != nil {
		return
	}
	low, high := bounds[s.world.Rank()], bounds[s.world.Rank()+1]
	s.received, s.low = s.received[:0], int32(low)*s.bucketWidth
	counts := make([]int64, int32(high-low)*s.bucketWidth)
	for _, part := range parts {
		s.received = append(s.received, part...)
		for _, key := range part {
			counts[key-s.low]++
		}
	}
	s.before = offsets(counts)
	for i := range s.before {
		s.before[i] += totals[low]
	}
}

// offsets returns the sum of the counts before each, and then that of all.
func offsets(counts []int64) []int {
	sums := make([]int, len(counts)+1)
	for i, n := range counts {
		sums[i+1] = sums[i] + int(n)
	}
	return sums
}

// placeOf returns how many keys are less than one, if it is in this rank's range, and otherwise 0.
func (s *sorter) placeOf(key int32) int64 {
	if i := int(key - s.low); i >= 0 && i < len(s.before)-1 {
		return int64(s.before[i])
	}
	return 0
}

// disorder puts the keys where their places say, and returns on rank 0 how many then fall or are missing.
func (s *sorter) disorder(ctx context.Context, keys int) (n int, err error) {
	sorted, next := make([]int32, len(s.received)), slices.Clone(s.before)
	for _, key := range s.received {
		sorted[next[key-s.low]-s.before[0]] = key
		next[key-s.low]++
	}
	parts, err := coll.Gatherv(ctx, s.world, 0, sorted)
	all := slices.Concat(parts...)
	for i := 1; i < len(all); i++ {
		if all[i] < all[i-1] {
			n++
		}
	}
	return n + keys - len(all), err
}
