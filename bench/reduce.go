package bench

import (
	"context"

	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/coll"
)

// scansPerRound makes the barrier that ends a round of scans a small part of it.
const scansPerRound = 64

// reduction holds a rank's buffers in a collective that adds float64 values.
type reduction struct {
	terms, sums []float64
	offset      int // where among the terms this rank's sums begin
	ranks       int // how many, from rank 0 up, contribute to them
}

// newReduction returns as many sums over all ranks as it takes to cover the size,
// and so many blocks of terms, each as long.
func (t trial) newReduction(blocks int) *reduction {
	count := (t.size + 7) / 8
	r := &reduction{terms: newElements[float64](blocks * count), sums: newElements[float64](count), ranks: t.comm.Size()}
	for i := range r.terms {
		r.terms[i] = float64(pattern(i, t.comm.Rank()))
	}
	return r
}

func (r *reduction) workload(operations int, run func(context.Context, int) error) workload {
	return workload{
		operations: operations,
		run:        run,
		spoil: func() {
			for i := range r.sums {
				r.sums[i] = -1
			}
		},
		check: func() error {
			if r.ranks == 0 { // Exscan gives rank 0 nothing.
				return nil
			}
			return verifySums(r.sums, r.offset, r.ranks)
		},
	}
}

func allreduce(ctx context.Context, t trial) (Result, error) {
	c, r := t.comm, t.newReduction(1)
	return t.measure(ctx, r.workload(1, func(ctx context.Context, rounds int) error {
		for range rounds {
			if err := coll.Allreduce(ctx, c, r.terms, r.sums, proc.Sum); err != nil {
				return err
			}
		}
		return nil
	}))
}

func reduce(ctx context.Context, t trial) (Result, error) {
	c, ranks, r := t.comm, t.comm.Size(), t.newReduction(1)
	return t.measure(ctx, r.workload(ranks, func(ctx context.Context, rounds int) error {
		for range rounds {
			for root := range ranks {
				if err := coll.Reduce(ctx, c, root, r.terms, r.sums, proc.Sum); err != nil {
					return err
				}
			}
		}
		return nil
	}))
}

func reduceScatter(ctx context.Context, t trial) (Result, error) {
	if err := t.checkBlocksFit(); err != nil {
		return Result{}, err
	}
	c, r := t.comm, t.newReduction(t.comm.Size())
	r.offset = c.Rank() * len(r.sums)
	return t.measure(ctx, r.workload(1, func(ctx context.Context, rounds int) error {
		for range rounds {
			if err := coll.ReduceScatter(ctx, c, r.terms, r.sums, proc.Sum); err != nil {
				return err
			}
		}
		return nil
	}))
}

func scan(ctx context.Context, t trial) (Result, error) {
	return t.measureScans(ctx, t.comm.Rank()+1, coll.Scan[float64])
}

func exscan(ctx context.Context, t trial) (Result, error) {
	return t.measureScans(ctx, t.comm.Rank(), coll.Exscan[float64])
}

// measureScans times a scan that gives this rank the sums over so many ranks. Rank 0
// waits for nobody in a scan, so a barrier ends each round, and makes its clock
// cover the work of the others.
func (t trial) measureScans(ctx context.Context, ranks int, call func(ctx context.Context, c *proc.Comm, send, recv []float64, op proc.Op) error) (Result, error) {
	c, r := t.comm, t.newReduction(1)
	r.ranks = ranks
	return t.measure(ctx, r.workload(scansPerRound, repeat(func(ctx context.Context) error {
		for range scansPerRound {
			if err := call(ctx, c, r.terms, r.sums, proc.Sum); err != nil {
				return err
			}
		}
		return coll.Barrier(ctx, c)
	})))
}
