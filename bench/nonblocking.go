package bench

import (
	"context"
	"time"

	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/coll"
)

// overlapTime is long enough to hide a short allreduce over any transport on one host.
const overlapTime = 50 * time.Microsecond

func iallreduce(ctx context.Context, t trial) (Result, error) {
	c, r := t.comm, t.newReduction(1)
	return t.measure(ctx, r.workload(1, func(ctx context.Context, rounds int) error {
		for range rounds {
			if _, err := coll.Iallreduce(c, r.terms, r.sums, proc.Sum).Wait(ctx); err != nil {
				return err
			}
		}
		return nil
	}))
}

func iallreduceTested(ctx context.Context, t trial) (Result, error) {
	c, r := t.comm, t.newReduction(1)
	return t.measure(ctx, r.workload(1, func(ctx context.Context, rounds int) error {
		for range rounds {
			if err := poll(ctx, coll.Iallreduce(c, r.terms, r.sums, proc.Sum)); err != nil {
				return err
			}
		}
		return nil
	}))
}

// poll calls Test until the request completes. Test takes no context, so poll looks
// at its own, but too seldom for that to show in the time.
func poll(ctx context.Context, request *proc.Request) error {
	const testsPerLook = 1024
	for {
		for range testsPerLook {
			if _, done, err := request.Test(); done || err != nil {
				return err
			}
		}
		if ctx.Err() != nil {
			_, err := request.Wait(ctx)
			return err
		}
	}
}

// allreducePersistent has no twin, because MPI_Allreduce_init came only with MPI 4.
func allreducePersistent(ctx context.Context, t trial) (Result, error) {
	r := t.newReduction(1)
	request, err := coll.AllreduceInit(t.comm, r.terms, r.sums, proc.Sum)
	if err != nil {
		return Result{}, err
	}
	return t.measure(ctx, r.workload(1, func(ctx context.Context, rounds int) error {
		for range rounds {
			if err := request.Start(); err != nil {
				return err
			}
			if _, err := request.Wait(ctx); err != nil {
				return err
			}
		}
		return nil
	}))
}

// iallreduceOverlapped makes no call while it computes, so it gains on
// allreduceThenWork only what the library does unprompted.
func iallreduceOverlapped(ctx context.Context, t trial) (Result, error) {
	r := t.newReduction(1)
	return t.measure(ctx, r.workload(1, repeat(func(ctx context.Context) error {
		request := coll.Iallreduce(t.comm, r.terms, r.sums, proc.Sum)
		compute(overlapTime)
		_, err := request.Wait(ctx)
		return err
	})))
}

func allreduceThenWork(ctx context.Context, t trial) (Result, error) {
	r := t.newReduction(1)
	return t.measure(ctx, r.workload(1, repeat(func(ctx context.Context) error {
		err := coll.Allreduce(ctx, t.comm, r.terms, r.sums, proc.Sum)
		compute(overlapTime)
		return err
	})))
}
