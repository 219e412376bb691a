package osc_test

import (
	"runtime"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/osc"
	"github.com/weft/weft/proc"
)

// flowingCount returns a number of 8-byte elements that takes many frames.
func flowingCount(r *rank) int {
	if r.Config.Shrunk {
		return 4 << 10
	}
	return 96 << 10
}

func TestLockPassesOnOnlyAfterALongTransfer(t *testing.T) {
	eachWindow(t, 3, func(r *rank) {
		n := flowingCount(r)
		w, s := newWindow[int64](r, n), newSounder(r)
		ones, got := slices.Repeat([]int64{1}, n), make([]int64, n)
		// Rank 2 moves the whole part while the owner waits to overwrite its end.
		for _, writes := range []bool{true, false} {
			if r.ID == 2 {
				r.Must(w.Lock(r.Ctx, osc.Exclusive, 0))
			}
			r.barrier()
			var granted <-chan error
			if r.ID == 0 {
				granted = w.askForLock(r.Ctx, osc.Exclusive, 0)
				s.sound(0)
			}
			r.barrier()
			switch {
			case r.ID == 0:
				r.Must(<-granted)
				equal(r, "the end of the part", w.mem[n-1:], ones[:1])
				if !writes {
					w.mem[n-1] = 2
				}
			case r.ID == 2 && writes:
				r.Must(w.Put(0, w.at(0, 0), ones))
			case r.ID == 2:
				r.Must(w.Get(0, w.at(0, 0), got))
			}
			if r.ID != 1 {
				r.Must(w.Unlock(r.Ctx, 0))
			}
			r.barrier()
		}
		if r.ID == 2 {
			equal(r, "what was read", got, ones)
		}
		w.free()
		s.w.free()
	})
}

func TestThirdRankReadsWhatWasFlushedOrUnlocked(t *testing.T) {
	eachUnshrunkWindow(t, 3, func(r *rank) {
		w := newWindow[int64](r, flowingCount(r))
		lock := func() error { return w.Lock(r.Ctx, osc.Shared, 0) }
		unlock := func() error { return w.Unlock(r.Ctx, 0) }
		lockAll := func() error { return w.LockAll(r.Ctx) }
		unlockAll := func() error { return w.UnlockAll(r.Ctx) }
		nothing := func() error { return nil }
		value := int64(0)
		for _, way := range []struct {
			name                string
			open, finish, close func() error
		}{
			{"Flush", lock, func() error { return w.Flush(r.Ctx, 0) }, unlock},
			{"FlushAll", lockAll, func() error { return w.FlushAll(r.Ctx) }, unlockAll},
			{"Unlock", lock, unlock, nothing},
			{"UnlockAll", lockAll, unlockAll, nothing},
			{"Unlock with NoCheck", func() error { return w.Lock(r.Ctx, osc.Shared, 0, osc.NoCheck) }, unlock, nothing},
		} {
			for _, n := range []int{1, len(w.mem) / 4} {
				value++
				switch r.ID {
				case 2:
					r.Must(way.open())
					r.Must(w.Put(0, w.at(0, 0), slices.Repeat([]int64{value}, n)))
					r.Must(way.finish())
					r.Signal(value) // a message could not overtake the Put
					r.Must(way.close())
				case 1:
					r.Await(value)
					w.whileLocked(osc.Shared, 0, func() { equal(r, "after "+way.name, w.readNow(0, n-1, 1), []int64{value}) })
				}
				r.barrier()
			}
		}
		w.free()
	})
}

func TestFlushLocalFreesTheBuffers(t *testing.T) {
	eachWindow(t, 2, func(r *rank) {
		n, target := flowingCount(r)/2, r.right()
		w, src := newWindow[int64](r, 2*n), make([]int64, n)
		w.whileLocked(osc.Exclusive, target, func() {
			src[n-1] = 1
			r.Must(w.Put(target, w.at(target, 0), src))
			r.Must(w.FlushLocal(r.Ctx, target))
			src[n-1] = 2
			r.Must(w.Put(target, w.at(target, n), src))
			r.Must(w.FlushLocalAll(r.Ctx))
			src[n-1] = 3
		})
		r.barrier()
		w.whileLocked(osc.Shared, r.ID, func() { equal(r, "the ends of the halves", []int64{w.mem[n-1], w.mem[2*n-1]}, []int64{1, 2}) })
		w.free()
	})
}

func TestGoroutinesFlushInOneEpoch(t *testing.T) {
	const goroutines, rounds, stride = 6, 8, 200
	eachWindow(t, 3, func(r *rank) {
		w := newWindow[int64](r, r.Size*goroutines*stride)
		r.Must(w.LockAll(r.Ctx))
		r.Together(goroutines, func(g int) {
			for round := range rounds {
				target, at := (g+round)%r.Size, (r.ID*goroutines+g)*stride
				want := slices.Repeat([]int64{int64(round + 1)}, 1+round%2*(stride-1))
				got := make([]int64, len(want))
				flush := func() error { return w.Flush(r.Ctx, target) }
				if g%2 == 0 {
					flush = func() error { return w.FlushAll(r.Ctx) }
				}
				r.Must(w.Put(target, w.at(target, at), want))
				r.Must(flush())
				r.Must(w.Get(target, w.at(target, at), got))
				r.Must(flush())
				equal(r, "what was put and flushed", got, want)
			}
		})
		r.Must(w.UnlockAll(r.Ctx))
		w.free()
	})
}

func TestGoroutinesLockTheirOwnTargets(t *testing.T) {
	const rounds = 10
	eachUnshrunkWindow(t, 3, func(r *rank) {
		w := newWindow[int64](r, 1)
		r.Together(r.Size, func(target int) {
			for range rounds {
				w.whileLocked(osc.Exclusive, target, func() {
					r.Must(w.Put(target, w.at(target, 0), []int64{w.readNow(target, 0, 1)[0] + 1}))
					r.Must(w.FlushAll(r.Ctx))
				})
			}
		})
		r.barrier()
		w.whileLocked(osc.Shared, r.ID, func() { equal(r, "the counter", w.mem, []int64{3 * rounds}) })
		w.free()
	})
}

// A long direct Put copies while other goroutines may call the library.
func TestEpochEndsOnlyAfterAPutThatItAdmitted(t *testing.T) {
	const n = 1 << 20
	testjob.Config{Path: testjob.Shm}.Run(t, 1, func(job *testjob.Rank) {
		r := &rank{job, variant{allocated, noRank}}
		w, src := newWindow[int64](r, n), make([]int64, n)
		for _, epoch := range []struct {
			name        string
			open, close func() error
		}{
			{"Unlock", func() error { return w.Lock(r.Ctx, osc.Exclusive, 0) }, func() error { return w.Unlock(r.Ctx, 0) }},
			{"UnlockAll", func() error { return w.LockAll(r.Ctx) }, func() error { return w.UnlockAll(r.Ctx) }},
			{"Fence", func() error { return w.Fence(r.Ctx) }, func() error { return w.Fence(r.Ctx, osc.NoSucceed) }},
			{"Complete", func() error { return w.Start(r.Ctx, []int{0}, osc.NoCheck) }, func() error { return w.Complete(r.Ctx) }},
		} {
			if epoch.name == "Complete" {
				r.Must(w.Post([]int{0}, osc.NoCheck))
			}
			src[n/8]++
			src[n-1]++
			r.Must(epoch.open())
			put := inBackground(func() error { return w.Put(0, 0, src) })
			for atomic.LoadInt64(&w.mem[n/8]) != src[n/8] { // until the copy is under way
				runtime.Gosched()
			}
			r.Must(epoch.close())
			equal(r, "the last element after "+epoch.name, w.mem[n-1:], src[n-1:])
			r.Must(<-put)
		}
		r.Must(w.Wait(r.Ctx))
		w.free()
	})
}

func TestOwnerPollingItsPartSeesRemoteUpdates(t *testing.T) {
	eachUnshrunkWindow(t, 3, func(r *rank) {
		w := newWindow[int64](r, 1)
		w.whileLocked(osc.Shared, 0, func() {
			r.Must(w.Accumulate(0, w.at(0, 0), []int64{1}, proc.Sum))
			for r.ID == 0 && addNow(w, 0, 0, 0) < 3 {
				r.Must(r.Ctx.Err())
			}
		})
		w.free()
	})
}
