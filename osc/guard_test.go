package osc_test

import (
	"errors"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/osc"
	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/coll"
)

// After its first direct operation on a target, an epoch lets later ones through a
// guard unchecked. So these tests repeat an operation before they change anything.

// neighbours runs fn as two ranks that share memory, for one kind of window.
func neighbours(t *testing.T, k kind, fn func(r *rank)) {
	t.Run(string(k), func(t *testing.T) {
		testjob.Config{Path: testjob.Shm}.Run(t, 2, func(job *testjob.Rank) { fn(&rank{job, variant{k, noRank}}) })
	})
}

// passGuard checks that each call that a guard admits gives want, again and again.
func passGuard(w *window[int64], target int, flush bool, want error) {
	r, own := w.r, 2*w.r.ID
	for range 3 {
		r.gives("Put", w.Put(target, own, []int64{1}), want)
		r.gives("Get", w.Get(target, own, make([]int64, 1)), want)
		r.gives("FetchAndOp", errorOf(w.FetchAndOp(r.Ctx, target, own+1, 1, proc.Sum)), want)
		if flush {
			r.gives("Flush", w.Flush(r.Ctx, target), want)
			r.gives("FlushLocal", w.FlushLocal(r.Ctx, target), want)
		} else {
			r.gives("Flush", w.Flush(r.Ctx, target), osc.ErrSync)
		}
	}
}

func TestEndOfEveryEpochRefusesWhatItAllowed(t *testing.T) {
	for _, k := range []kind{created, allocated, shared} {
		neighbours(t, k, func(r *rank) {
			w := newWindow[int64](r, 4)
			both := func(flush bool, want error) {
				passGuard(w, 0, flush, want)
				passGuard(w, 1, flush, want)
			}
			for _, style := range slices.Repeat(epochStyles, 2) {
				w.during(style, func() { both(style.passive(), nil) })
				both(true, osc.ErrSync)
			}

			r.Must(w.Lock(r.Ctx, osc.Shared, 0))
			r.Must(w.Lock(r.Ctx, osc.Shared, 1))
			both(true, nil)
			r.Must(w.Unlock(r.Ctx, 0))
			passGuard(w, 0, true, osc.ErrSync)
			passGuard(w, 1, true, nil)
			r.Must(w.Unlock(r.Ctx, 1))

			for range 2 {
				w.fence()
				both(false, nil)
				r.gives("Free after operations that no Fence has followed", w.Free(r.Ctx), osc.ErrSync)
			}
			w.fence()
			w.free()
			both(true, proc.ErrClosed)
		})
	}
}

func TestClosingOrADeathRefusesWhatAnOpenEpochAllowed(t *testing.T) {
	neighbours(t, allocated, func(r *rank) {
		w := newWindow[int64](r, 4)
		r.Must(w.LockAll(r.Ctx))
		passGuard(w, r.right(), true, nil)
		r.Meet("passed")
		cause := proc.ErrClosed
		if r.ID == 0 {
			_ = r.Job.Close(testjob.Ended()) // its error says only that the context has ended
		} else {
			_, err := proc.Recv[byte](r.Ctx, r.World, 0, 0, nil)
			death, ok := errors.AsType[*proc.PeerError](err)
			if !ok {
				r.Fatalf("Recv gave %v, want a PeerError", err)
			}
			cause = death
		}
		passGuard(w, r.right(), true, cause)
		_ = w.Free(r.Ctx) // it is local now, and may repeat the cause
	})
}

func TestNoOperationOutlastsTheUnlockOrFreeThatItRacesWith(t *testing.T) {
	const count, rounds = 8 << 10, 40
	neighbours(t, shared, func(r *rank) {
		w := newWindow[int64](r, count)
		part, err := w.Shared(1)
		r.Must(err)
		for round := 0; r.ID == 0 && round <= rounds; round++ {
			r.Must(w.Lock(r.Ctx, osc.Shared, 1))
			var puts atomic.Int64
			var atUnlock [2]int64
			r.Together(2, func(i int) {
				if i == 0 {
					for puts.Load() < 3 && r.Ctx.Err() == nil {
						runtime.Gosched()
					}
					r.Must(w.Unlock(r.Ctx, 1))
					atUnlock = [2]int64{part[0], part[count-1]}
					if round == rounds {
						w.free()
					}
					return
				}
				values, err := [2][]int64{repeated[int64](1, count), repeated[int64](2, count)}, error(nil)
				for err == nil || round == rounds && errors.Is(err, osc.ErrSync) {
					r.Must(r.Ctx.Err())
					err = w.Put(1, 0, values[puts.Add(1)%2])
				}
				if round == rounds {
					r.gives("Put", err, proc.ErrClosed)
				} else {
					r.gives("Put", err, osc.ErrSync)
				}
			})
			if round < rounds {
				equal(r, "the ends of the part, against those at Unlock", []int64{part[0], part[count-1]}, atUnlock[:])
			}
		}
		if r.ID == 1 {
			w.free()
		}
	})
}

func TestFetchAndOpFromGoroutinesIsAtomicAgainstAccumulate(t *testing.T) {
	const count = 16
	turns := int64(400000)
	if hurried() {
		turns /= 20
	}
	neighbours(t, allocated, func(r *rank) {
		w, ones := newWindow[int64](r, count), repeated[int64](1, count)
		var calls [2]atomic.Int64 // of Accumulate, and of FetchAndOp
		for _, lock := range []osc.LockKind{osc.Exclusive, osc.Shared} {
			r.Must(w.Lock(r.Ctx, lock, 0))
			// Each goes on until both have had their turns, so that they overlap.
			goals := [2]int64{calls[0].Load() + turns, calls[1].Load() + turns}
			r.Together(2, func(i int) {
				for ; calls[0].Load() < goals[0] || calls[1].Load() < goals[1]; calls[i].Add(1) {
					r.Must(r.Ctx.Err())
					if i == 0 {
						r.Must(w.Accumulate(0, 0, ones, proc.Sum))
					} else {
						r.Must(errorOf(w.FetchAndOp(r.Ctx, 0, count/2, 1, proc.Sum)))
					}
				}
			})
			r.Must(w.Unlock(r.Ctx, 0))
			r.barrier()
		}
		totals := []int64{calls[0].Load(), calls[1].Load()}
		r.Must(coll.Allreduce(r.Ctx, r.World, totals, totals, proc.Sum))
		want := repeated(totals[0], count)
		if r.ID == 0 {
			want[count/2] += totals[1]
			equal(r, "the sums", w.mem, want)
		}
		w.free()
	})
}

func TestDirectOperationsDoNotOvertakeAnUpdateThatTravels(t *testing.T) {
	neighbours(t, allocated, func(r *rank) {
		w := newWindow[int64](r, 6)
		wide, err := osc.As[complex128](w.Window) // too wide for the processor's atomics
		r.Must(err)
		w.during(byLockAll, func() {
			for round := range 3 {
				passGuard(w, r.right(), true, nil)
				r.Must(wide.Accumulate(r.right(), 2, []complex128{1}, proc.Sum))
				r.Must(w.Put(r.right(), 2*r.ID, []int64{1}))
				r.Must(w.Flush(r.Ctx, r.right()))
				got := make([]complex128, 1)
				r.Must(wide.Get(r.right(), 2, got))
				r.Must(w.Flush(r.Ctx, r.right()))
				equal(r, "the sum after a Flush", got, []complex128{complex(float64(round+1), 0)})
			}
		})
		w.free()
	})
}
