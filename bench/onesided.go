package bench

import (
	"context"
	"time"

	"github.com/weft/weft/osc"
	"github.com/weft/weft/proc"
)

// put writes the size to the target in each round, and flushes.
func put(ctx context.Context, t trial) (Result, error) {
	win, err := newWindow[byte](ctx, t, t.size)
	if err != nil {
		return Result{}, err
	}
	partner, leads := t.partner(), t.leads()
	outbox := newOutbox(t.size, t.comm.Rank())
	var inbox []byte
	if t.isTarget() {
		inbox = win.Local()
	}
	return measureLocked(ctx, t, win, t.pairWorkload(1, inbox, func(ctx context.Context, rounds int) error {
		if !leads {
			return nil
		}
		for range rounds {
			if err := win.Put(partner, 0, outbox); err != nil {
				return err
			}
			if err := win.Flush(ctx, partner); err != nil {
				return err
			}
		}
		return nil
	}))
}

// putAndFence has every rank write the size to the next round a ring, and then fence.
func putAndFence(ctx context.Context, t trial) (Result, error) {
	win, err := newWindow[byte](ctx, t, t.size)
	if err != nil {
		return Result{}, err
	}
	m := t.newRingMember()
	m.fromLeft, m.fromRight = win.Local(), nil
	if err := win.Fence(ctx); err != nil {
		return Result{}, err
	}
	result, err := t.measure(ctx, m.workload(func(ctx context.Context) error {
		if err := win.Put(m.right, 0, m.outbox); err != nil {
			return err
		}
		return win.Fence(ctx)
	}))
	if err != nil {
		return Result{}, err
	}
	return result, win.Free(ctx)
}

// get reads the size from the target in each round, and flushes.
func get(ctx context.Context, t trial) (Result, error) {
	win, err := newWindow[byte](ctx, t, t.size)
	if err != nil {
		return Result{}, err
	}
	fill(win.Local(), 0, t.comm.Rank())
	partner, leads := t.partner(), t.leads()
	var inbox []byte
	if leads {
		inbox = newBuffer(t.size)
	}
	return measureLocked(ctx, t, win, t.pairWorkload(1, inbox, func(ctx context.Context, rounds int) error {
		if !leads {
			return nil
		}
		for range rounds {
			if err := win.Get(partner, 0, inbox); err != nil {
				return err
			}
			if err := win.Flush(ctx, partner); err != nil {
				return err
			}
		}
		return nil
	}))
}

// accumulate adds as many int64 values as it takes to cover the size, and flushes.
func accumulate(ctx context.Context, t trial) (Result, error) {
	win, err := newWindow[int64](ctx, t, (t.size+7)/8)
	if err != nil {
		return Result{}, err
	}
	partner, leads, y := t.partner(), t.leads(), t.newSumChecker(win)
	return measureLocked(ctx, t, win, y.workload(func(ctx context.Context, rounds int) error {
		y.rounds += int64(rounds)
		if !leads {
			return nil
		}
		for range rounds {
			if err := win.Accumulate(partner, 0, y.terms, proc.Sum); err != nil {
				return err
			}
			if err := win.Flush(ctx, partner); err != nil {
				return err
			}
		}
		return nil
	}))
}

// fetchAndAdd counts the rounds in one int64 at the target. FetchAndOp returns the
// earlier value by itself, where the twin needs a flush to get it.
func fetchAndAdd(ctx context.Context, t trial) (Result, error) {
	win, err := newWindow[int64](ctx, t, 1)
	if err != nil {
		return Result{}, err
	}
	partner, leads, y := t.partner(), t.leads(), t.newSumChecker(win)
	return measureLocked(ctx, t, win, y.workload(func(ctx context.Context, rounds int) error {
		if !leads {
			y.rounds += int64(rounds)
			return nil
		}
		for range rounds {
			earlier, err := win.FetchAndOp(ctx, partner, 0, 1, proc.Sum)
			if err != nil {
				return err
			}
			if err := y.fetched(earlier); err != nil {
				return err
			}
		}
		return nil
	}))
}

const (
	// busyTime is how long the target computes in a round. It is bounded because a
	// library that needs the target's help finishes only when the target returns.
	busyTime = 10 * time.Millisecond
	// headStart makes sure that the target has left the library.
	headStart = time.Millisecond
)

// busyTarget times one whole lock epoch in each round, while the target computes.
func busyTarget(ctx context.Context, t trial) (Result, error) {
	win, err := newWindow[int64](ctx, t, 1)
	if err != nil {
		return Result{}, err
	}
	c, partner, y := t.comm, t.partner(), t.newSumChecker(win)
	var timed time.Duration
	round := func(ctx context.Context) error {
		if !t.leads() {
			if _, err := proc.Recv[byte](ctx, c, partner, tagData, nil); err != nil {
				return err
			}
			err := proc.Send[byte](ctx, c, partner, tagAck, nil)
			compute(busyTime)
			y.rounds++
			return err
		}
		if _, err := proc.Sendrecv[byte](ctx, c, partner, tagData, nil, partner, tagAck, nil); err != nil {
			return err
		}
		compute(headStart)
		start := time.Now()
		earlier, err := addUnderLock(ctx, win, partner)
		timed += time.Since(start)
		if err != nil {
			return err
		}
		return y.fetched(earlier)
	}
	w := y.workload(func(ctx context.Context, rounds int) error {
		timed = 0
		for i := 0; i < rounds && partner != proc.Null; i++ {
			if err := round(ctx); err != nil {
				return err
			}
		}
		return nil
	})
	w.timed = &timed
	result, err := t.measure(ctx, w)
	if err != nil {
		return Result{}, err
	}
	return result, win.Free(ctx)
}

func addUnderLock(ctx context.Context, win *osc.Window[int64], target int) (earlier int64, err error) {
	if err := win.Lock(ctx, osc.Exclusive, target); err != nil {
		return 0, err
	}
	if earlier, err = win.FetchAndOp(ctx, target, 0, 1, proc.Sum); err != nil {
		return 0, err
	}
	return earlier, win.Unlock(ctx, target)
}

// compute keeps a processor busy, and calls nothing but the clock.
func compute(length time.Duration) {
	for start := time.Now(); time.Since(start) < length; {
		continue
	}
}
