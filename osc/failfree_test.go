package osc_test

import (
	"context"
	"errors"
	"runtime"
	"testing"

	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/osc"
	"github.com/weft/weft/proc"
)

func TestFenceOrFreeThatGivesUpBreaksTheWindowForAll(t *testing.T) {
	eachUnshrunkWindow(t, 3, func(r *rank) {
		for _, frees := range []bool{false, true} {
			w := newWindow[int64](r, 1)
			if r.ID == 1 {
				r.Must(w.Lock(r.Ctx, osc.Exclusive, 1))
				r.Must(w.Post([]int{0}))
			}
			r.barrier()
			switch {
			case r.ID == 1:
				r.Fails(w.Wait(r.Ctx), proc.ErrCanceled)
			case r.ID == 2:
				r.Fails(w.LockAll(r.Ctx), proc.ErrCanceled)
			case frees:
				timesOut(r, w.Free)
			default:
				timesOut(r, func(ctx context.Context) error { return w.Fence(ctx) })
			}
			// Free is local now, so the ranks can take turns.
			for turn := range r.Size {
				if turn == r.ID {
					for _, err := range append(everyCallOn(w), w.Free(r.Ctx)) {
						r.Fails(err, proc.ErrCanceled)
					}
					equal(r, "Local", w.Local(), nil)
				}
				r.barrier()
			}
		}
	})
}

func TestFreeOfABrokenWindowRacesWithAWaitingLockAll(t *testing.T) {
	testjob.Config{Path: testjob.Shm}.Run(t, 3, func(job *testjob.Rank) {
		r := &rank{job, variant{allocated, noRank}}
		for range 10 {
			w := newWindow[int64](r, 1)
			if r.ID == 1 {
				r.Must(errors.Join(w.Lock(r.Ctx, osc.Exclusive, 1), w.Post([]int{0})))
			}
			r.barrier()
			switch r.ID {
			case 0:
				granted := inBackground(func() error { return w.LockAll(r.Ctx) })
				for !errors.Is(w.Flush(r.Ctx, proc.Null), proc.ErrCanceled) {
					r.Must(r.Ctx.Err())
				}
				r.Fails(w.Free(r.Ctx), proc.ErrCanceled)
				r.Fails(<-granted, proc.ErrCanceled)
			case 1:
				r.Fails(w.Wait(r.Ctx), proc.ErrCanceled)
			case 2:
				timesOut(r, w.Free)
			}
			r.Fails(w.Free(r.Ctx), proc.ErrCanceled)
		}
	})
}

func TestFreeInsideAnEpochCanBeRetried(t *testing.T) {
	eachUnshrunkWindow(t, 3, func(r *rank) {
		w := newWindow[int64](r, 1)
		// The owner is inside Free all the while, and has to serve the others.
		if r.ID != 0 {
			w.whileLocked(osc.Exclusive, 0, func() {
				r.Fails(w.Free(r.Ctx), osc.ErrSync)
				r.Must(w.Accumulate(0, w.at(0, 0), []int64{1}, proc.Sum))
			})
		}
		w.free()
		if r.ID == 0 && (r.kind == created || r.kind == dynamic) {
			equal(r, "the memory", w.mem, []int64{2})
		}
		for _, err := range append(everyCallOn(w), w.Free(r.Ctx)) {
			r.Fails(err, proc.ErrClosed)
		}
	})
}

func TestCallsRacingWithFreeGiveErrClosed(t *testing.T) {
	eachUnshrunkWindow(t, 2, func(r *rank) {
		const n = 10 << 10 // a direct copy of so many lets other calls in
		w := newWindow[int64](r, n)
		r.Together(3, func(i int) {
			if i == 2 {
				runtime.Gosched()
				err := w.Free(r.Ctx)
				for ; errors.Is(err, osc.ErrSync); err = w.Free(r.Ctx) {
					runtime.Gosched()
				}
				r.Must(err)
				return
			}
			buf := make([]int64, n)
			for range 5 {
				err := w.Lock(r.Ctx, osc.Shared, i)
				if err != nil {
					r.Fails(err, proc.ErrClosed)
					return
				}
				r.Must(errors.Join(w.Get(i, w.at(i, 0), buf), w.Unlock(r.Ctx, i)))
				runtime.Gosched()
			}
		})
	})
}

func TestClosingTheJobFailsPendingCallsAndKeepsTheMemory(t *testing.T) {
	eachFatalWindow(t, 3, func(r *rank) {
		locked, posted, fenced := newWindow[int64](r, 1), newWindow[int64](r, 1), newWindow[int64](r, 1)
		if r.ID == 0 {
			r.Must(locked.Lock(r.Ctx, osc.Exclusive, 0))
		}
		r.Meet("held")
		if r.ID == 1 {
			r.Must(posted.Post([]int{0}))
			pending := []<-chan error{
				inBackground(func() error { return posted.Wait(r.Ctx) }),
				inBackground(func() error { return posted.Start(r.Ctx, []int{0}) }),
				inBackground(func() error { return fenced.Fence(r.Ctx) }),
				locked.askForLock(r.Ctx, osc.Shared, 0),
			}
			r.Must(r.Job.Close(r.Ctx))
			for _, result := range pending {
				r.Fails(<-result, proc.ErrClosed)
			}
		}
		r.Meet("closed")
		r.Must(r.Job.Close(r.Ctx))
		for _, w := range []*window[int64]{locked, posted, fenced} {
			for _, err := range everyCallOn(w) {
				r.Fails(err, proc.ErrClosed)
			}
			w.mem[0]++
			equal(r, "the part", w.mem, []int64{1})
			if err := w.Free(r.Ctx); !errors.Is(err, proc.ErrLeft) {
				r.Must(err)
			}
			equal(r, "Local", w.Local(), nil)
		}
	})
}
