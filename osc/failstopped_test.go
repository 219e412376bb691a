package osc_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/osc"
	"github.com/weft/weft/proc"
)

// withRankZeroStopped runs fn as two processes on each transport, with created
// windows that only messages reach. Rank 0 is frozen from when both have called freeze
// until rank 1 calls thaw.
func withRankZeroStopped(t *testing.T, fn func(r *rank, freeze, thaw func())) {
	t.Parallel()
	for _, path := range []testjob.Path{testjob.Shm, testjob.TCP} {
		t.Run(string(path), func(t *testing.T) {
			t.Parallel()
			p := testjob.Config{Path: path}.Spawn(t, 2, func(job *testjob.Rank) {
				fn(&rank{job, variant{created, everyRank}}, job.AwaitFreeze, job.Thaw)
			})
			p.Freeze(0)
			p.Wait()
		})
	}
}

func TestCallsThatGiveUpOnAStoppedTargetLeaveTheWindowUsable(t *testing.T) {
	withRankZeroStopped(t, func(r *rank, freeze, thaw func()) {
		w, other := newWindow[int64](r, 3), newWindow[int64](r, 1)
		w.mem[1] = 7
		r.barrier()
		w.whileLocked(osc.Shared, 0, func() {
			freeze()
			if r.ID == 0 {
				return
			}
			got := make([]int64, 1)
			r.Must(errors.Join(w.Put(0, 0, []int64{5}), w.Get(0, 1, got)))
			timesOut(r, func(ctx context.Context) error { return w.Flush(ctx, 0) })
			timesOut(r, func(ctx context.Context) error { return w.FlushLocal(ctx, 0) })
			timesOut(r, w.FlushAll)
			timesOut(r, w.FlushLocalAll)
			timesOut(r, func(ctx context.Context) error {
				_, err := w.FetchAndOp(ctx, 0, 2, 1, proc.Sum)
				return err
			})
			timesOut(r, func(ctx context.Context) error { return other.Lock(ctx, osc.Exclusive, 0) })
			timesOut(r, func(ctx context.Context) error { return other.LockAll(ctx) })
			thaw()
			r.Must(w.Flush(r.Ctx, 0))
			equal(r, "what was read and written", []int64{got[0], w.readNow(0, 0, 1)[0]}, []int64{7, 5})
			if added := addNow(w, 0, 2, 0); added != 0 && added != 1 {
				r.Fatalf("the addition that gave up was applied %d times", added)
			}
		})
		r.barrier()
		other.whileLocked(osc.Exclusive, 0, func() {})
		w.free()
		other.free()
	})
}

func TestClosingAnEpochOnAStoppedTargetBreaksTheWindow(t *testing.T) {
	withRankZeroStopped(t, func(r *rank, freeze, thaw func()) {
		n := flowingCount(r)
		one, all, started := newWindow[int64](r, n), newWindow[int64](r, n), newWindow[int64](r, n)
		windows, got := []*window[int64]{one, all, started}, make([]int64, 3*n)
		for _, w := range windows {
			copy(w.mem, slices.Repeat([]int64{1}, n))
		}
		r.barrier()
		if r.ID == 0 {
			r.Must(started.Post([]int{1}))
			freeze()
			r.Fails(started.Wait(r.Ctx), proc.ErrCanceled)
		} else {
			r.Must(errors.Join(one.Lock(r.Ctx, osc.Exclusive, 0), all.LockAll(r.Ctx), started.Start(r.Ctx, []int{0})))
			freeze()
			for i, w := range windows {
				r.Must(w.Get(0, 0, got[i*n:][:n]))
			}
			r.Together(3, func(i int) {
				timesOut(r, []func(context.Context) error{func(ctx context.Context) error { return one.Unlock(ctx, 0) }, all.UnlockAll, started.Complete}[i])
			})
			thaw()
		}
		r.barrier()
		r.barrier() // by now the data of the Gets has had time to come
		for _, w := range windows {
			r.Fails(w.Fence(r.Ctx), proc.ErrCanceled)
			r.Fails(w.Free(r.Ctx), proc.ErrCanceled)
		}
		equal(r, "the buffers of the failed Gets", got, make([]int64, 3*n))
	})
}

func TestUnlockGivesUpOnAStoppedTargetWhileAnotherIsBusy(t *testing.T) {
	withRankZeroStopped(t, func(r *rank, freeze, thaw func()) {
		r.fallback = everyRank // so that the caller's own part answers by message too
		w := newWindow[int64](r, 1)
		r.Must(errors.Join(w.Lock(r.Ctx, osc.Shared, 0), w.Lock(r.Ctx, osc.Shared, 1)))
		freeze()
		if r.ID == 1 {
			r.Must(w.Put(0, 0, []int64{1}))
			unlocked := inBackground(func() error { return w.Unlock(testjob.Ended(), 0) })
			var err error
			for ; err == nil; time.Sleep(10 * time.Millisecond) {
				_, err = w.FetchAndOp(r.Ctx, 1, 0, 1, proc.Sum)
				r.Must(r.Ctx.Err())
			}
			r.Fails(err, proc.ErrCanceled)
			r.Fails(<-unlocked, context.Canceled)
			thaw()
		}
		r.barrier()
		r.Fails(w.Free(r.Ctx), proc.ErrCanceled)
	})
}

func TestLockCanceledOnAFullLinkIsNotKeptByARankThatLeaves(t *testing.T) {
	withRankZeroStopped(t, func(r *rank, freeze, thaw func()) {
		w, filler := newWindow[int64](r, 1), newWindow[byte](r, 1<<10)
		newSounder(r) // which links the ranks, so that the request leaves at once
		freeze()
		if r.ID == 0 {
			_, err := proc.Recv(r.Ctx, r.World, 1, 0, make([]byte, 1))
			r.Fails(err, proc.ErrLeft)
			w.whileLocked(osc.Exclusive, 0, func() {})
			return
		}
		ctx, cancel := context.WithCancel(r.Ctx)
		granted := w.askForLock(ctx, osc.Exclusive, 0)
		r.Must(filler.LockAll(r.Ctx, osc.NoCheck))
		for range 16 << 10 {
			r.Must(filler.Put(0, 0, filler.mem))
		}
		cancel()
		r.Fails(<-granted, context.Canceled)
		closed := inBackground(func() error { return r.Job.Close(r.Ctx) })
		for !errors.Is(w.FlushAll(r.Ctx), proc.ErrClosed) {
			time.Sleep(time.Millisecond)
		}
		thaw()
		r.Must(<-closed)
	})
}
