package osc_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/osc"
)

// impatiently makes a call with a context that ends after the given time.
func impatiently(r *rank, patience time.Duration, call func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(r.Ctx, patience)
	defer cancel()
	return call(ctx)
}

// timesOut makes a call that cannot finish, and checks that it gives up.
func timesOut(r *rank, call func(context.Context) error) {
	r.Fails(impatiently(r, time.Millisecond, call), context.DeadlineExceeded)
}

func TestWaitersBehindACanceledLockGoOn(t *testing.T) {
	eachUnshrunkWindow(t, 3, func(r *rank) {
		w, s := newWindow[int64](r, 1), newSounder(r)
		ctx, cancel := context.WithCancel(r.Ctx)
		defer cancel()
		var granted <-chan error
		for next, kind := range []osc.LockKind{osc.Shared, osc.Exclusive, osc.Shared} {
			if next == r.ID {
				granted = w.askForLock(ctx, kind, 0)
				s.sound(0)
			}
			r.barrier()
		}
		if r.ID == 1 {
			cancel()
			r.Fails(<-granted, context.Canceled)
			r.Fails(w.Put(0, w.at(0, 0), []int64{1}), osc.ErrSync)
			r.Fails(w.Unlock(r.Ctx, 0), osc.ErrSync)
			r.Meet("both readers are in")
		} else {
			r.Must(<-granted)
			r.Meet("both readers are in")
			r.Must(w.Unlock(r.Ctx, 0))
		}
		w.whileLocked(osc.Exclusive, 0, func() {})
		w.free()
		s.w.free()
	})
}

func TestCanceledLockAllReleasesWhatItHadTaken(t *testing.T) {
	eachUnshrunkWindow(t, 3, func(r *rank) {
		w := newWindow[int64](r, 1)
		if r.ID == 2 {
			r.Must(w.Lock(r.Ctx, osc.Exclusive, 2))
		}
		r.barrier()
		if r.ID != 2 {
			timesOut(r, func(ctx context.Context) error { return w.LockAll(ctx) })
			r.Fails(w.UnlockAll(r.Ctx), osc.ErrSync)
		}
		r.barrier()
		if r.ID == 2 {
			w.whileLocked(osc.Exclusive, 0, func() { w.whileLocked(osc.Exclusive, 1, func() {}) })
			r.Must(w.Unlock(r.Ctx, 2))
		}
		r.barrier()
		r.Must(w.LockAll(r.Ctx))
		r.Must(w.UnlockAll(r.Ctx))
		w.free()
	})
}

func TestLocksCanceledAsTheyAreGrantedLeaveNoTrace(t *testing.T) {
	eachUnshrunkWindow(t, 3, func(r *rank) {
		w, added := newWindow[int64](r, 2), int64(0)
		for round := range 30 {
			patience := time.Duration(round*round/3) * time.Microsecond
			var err error
			if round%3 == r.ID {
				if err = impatiently(r, patience, func(ctx context.Context) error { return w.LockAll(ctx) }); err == nil {
					err = w.UnlockAll(r.Ctx)
				}
			} else if err = impatiently(r, patience, func(ctx context.Context) error { return w.Lock(ctx, osc.Exclusive, 1) }); err == nil {
				r.Must(w.Put(1, w.at(1, 0), []int64{w.readNow(1, 0, 1)[0] + 1}))
				added++
				err = w.Unlock(r.Ctx, 1)
			}
			if !errors.Is(err, context.DeadlineExceeded) {
				r.Must(err)
			}
		}
		w.whileLocked(osc.Exclusive, 1, func() { addNow(w, 1, 1, added) })
		r.barrier()
		for target := range r.Size {
			w.whileLocked(osc.Exclusive, target, func() { equal(r, "the counter", w.readNow(target, 0, 1), w.readNow(target, 1, 1)) })
		}
		w.free()
	})
}

func TestCanceledStartAndWaitConsumeNothing(t *testing.T) {
	eachUnshrunkWindow(t, 3, func(r *rank) {
		w := newWindow[int64](r, 1)
		start := func(ctx context.Context) error { return w.Start(ctx, []int{1, 2}) }
		if r.ID == 1 {
			r.Must(w.Post([]int{0}))
			timesOut(r, w.Wait)
		}
		r.barrier()
		if r.ID == 0 {
			timesOut(r, start)
			r.Fails(w.Complete(r.Ctx), osc.ErrSync)
		}
		r.barrier()
		// From here on, the calls give up while the notices are on their way.
		for round := range int64(5) {
			if r.ID == 0 {
				untilItSucceeds(r, start)
				r.Must(errors.Join(w.Put(1, w.at(1, 0), []int64{round}), w.Put(2, w.at(2, 0), []int64{round}), w.Complete(r.Ctx)))
				continue
			}
			if r.ID == 2 || round > 0 {
				r.Must(w.Post([]int{0}))
			}
			untilItSucceeds(r, w.Wait)
			equal(r, "the part", w.mem, []int64{round})
		}
		if r.ID == 0 {
			r.Fails(start(testjob.Ended()), context.Canceled)
		}
		w.free()
	})
}

func untilItSucceeds(r *rank, call func(context.Context) error) {
	for patience := time.Duration(0); ; patience += 10 * time.Microsecond {
		err := impatiently(r, patience, call)
		if err == nil {
			return
		}
		r.Fails(err, context.DeadlineExceeded)
		r.Must(r.Ctx.Err())
	}
}

func TestEpochsCloseAlthoughTheContextHasEnded(t *testing.T) {
	eachWindow(t, 2, func(r *rank) {
		n, target := flowingCount(r)/2, r.right()
		w, src := newWindow[int64](r, n), make([]int64, n)
		put := func(opened error) {
			src[n-1]++
			r.Must(errors.Join(opened, w.Put(target, w.at(target, 0), src)))
		}
		put(w.Lock(r.Ctx, osc.Exclusive, target))
		r.Must(w.Unlock(testjob.Ended(), target))
		put(w.LockAll(r.Ctx))
		r.Must(w.UnlockAll(testjob.Ended()))
		r.Must(w.Post([]int{target}))
		put(w.Start(r.Ctx, []int{target}))
		r.Must(w.Complete(testjob.Ended()))
		r.Must(w.Wait(r.Ctx))
		equal(r, "the part", w.mem, src)
		w.free()
	})
}
