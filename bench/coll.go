package bench

import (
	"context"
	"fmt"
	"math"

	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/coll"
)

// allreduce sums as many float64 values as it takes to cover the size. No rank
// can finish a round before all have begun it, so rounds need nothing between
// them. The same holds for barrier and alltoall.
func allreduce(ctx context.Context, t trial) (Result, error) {
	c, count := t.comm, (t.size+7)/8
	terms, sums := newElements[float64](count), newElements[float64](count)
	for i := range terms {
		terms[i] = float64(pattern(i, c.Rank()))
	}
	return t.measure(ctx, workload{
		operations: 1,
		run: func(ctx context.Context, rounds int) error {
			for range rounds {
				if err := coll.Allreduce(ctx, c, terms, sums, proc.Sum); err != nil {
					return err
				}
			}
			return nil
		},
		spoil: func() {
			for i := range sums {
				sums[i] = -1
			}
		},
		check: func() error { return verifySums(sums, c.Size()) },
	})
}

// bcast follows each broadcast with a barrier. The root of a broadcast need wait
// for nobody, so without one its clock would show how fast it can fill a
// pipeline, and not how long the data takes to reach the last rank.
func bcast(ctx context.Context, t trial) (Result, error) {
	const root = 0
	c, buf := t.comm, newOutbox(t.size, root)
	return t.measure(ctx, workload{
		operations: 1,
		run: func(ctx context.Context, rounds int) error {
			for range rounds {
				if err := coll.Bcast(ctx, c, root, buf); err != nil {
					return err
				}
				if err := coll.Barrier(ctx, c); err != nil {
					return err
				}
			}
			return nil
		},
		spoil: func() {
			if c.Rank() != root {
				spoil(buf, 0, root)
			}
		},
		check: func() error { return verify(buf, 0, root) },
	})
}

// barrier moves no data, and so has none to verify.
func barrier(ctx context.Context, t trial) (Result, error) {
	c := t.comm
	return t.measure(ctx, workload{
		operations: 1,
		run: func(ctx context.Context, rounds int) error {
			for range rounds {
				if err := coll.Barrier(ctx, c); err != nil {
					return err
				}
			}
			return nil
		},
		spoil: func() {},
		check: func() error { return nil },
	})
}

// alltoall sends a block of the size from each rank to each rank. The blocks are
// successive parts of the sender's pattern, so one that goes astray shows.
func alltoall(ctx context.Context, t trial) (Result, error) {
	c := t.comm
	if t.size > math.MaxInt/c.Size() {
		return Result{}, fmt.Errorf("%d blocks of that size do not fit in a slice", c.Size())
	}
	send, recv := newOutbox(c.Size()*t.size, c.Rank()), newBuffer(c.Size()*t.size)
	block := func(from int) []byte { return recv[from*t.size:][:t.size] }
	offset := c.Rank() * t.size
	return t.measure(ctx, workload{
		operations: 1,
		run: func(ctx context.Context, rounds int) error {
			for range rounds {
				if err := coll.Alltoall(ctx, c, send, recv); err != nil {
					return err
				}
			}
			return nil
		},
		spoil: func() {
			for from := range c.Size() {
				spoil(block(from), offset, from)
			}
		},
		check: func() error {
			for from := range c.Size() {
				if err := verify(block(from), offset, from); err != nil {
					return err
				}
			}
			return nil
		},
	})
}
