package osc_test

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/osc"
	"github.com/weft/weft/proc"
)

// flushed issues an operation under a lock and returns its error. That of a dynamic
// window may come from the flush.
func (w *window[T]) flushed(a access[T], target, disp int, buf []T) error {
	if err := a.issue(w, target, disp, buf); err != nil || w.r.kind != dynamic {
		return err
	}
	return w.Flush(w.r.Ctx, target)
}

func TestEveryOperationWorksOnEveryRankInEveryEpoch(t *testing.T) {
	const slots = 5 // for each origin
	test := func(r *rank) {
		w := newWindow[int](r, slots*r.Size)
		for _, style := range epochStyles {
			copy(w.mem, repeated(10+r.ID, len(w.mem)))
			got := make([]int, 4*r.Size)
			w.during(style, func() {
				for target := range r.Size {
					at, got := w.at(target, slots*r.ID), got[4*target:]
					r.Must(w.Put(target, at, []int{1}))
					r.Must(w.Get(target, at+1, got[:1]))
					r.Must(w.Accumulate(target, at+2, []int{2}, proc.Prod))
					r.Must(w.GetAccumulate(target, at+2, []int{3}, got[1:2], proc.Sum))
					var err error
					got[2], err = w.FetchAndOp(r.Ctx, target, at+3, 4, proc.Replace)
					r.Must(err)
					got[3], err = w.CompareAndSwap(r.Ctx, target, at+4, 10+target, 5)
					r.Must(err)
				}
			})
			for target := range r.Size {
				was := 10 + target
				equal(r, "the results", got[4*target:][:4], []int{was, 2 * was, was, was})
			}
			was := 10 + r.ID
			equal(r, "the window", w.mem, slices.Repeat([]int{1, was, 2*was + 3, 4, 5}, r.Size))
		}
		w.free()
	}
	t.Run("alone", func(t *testing.T) { testjob.Config{Path: testjob.Shm}.Run(t, 1, eachVariant(test)) })
	eachWindowAndProcesses(t, 3, test)
}

func TestTransfersOfEverySizeLandExactly(t *testing.T) {
	eachWindowAndProcesses(t, 2, func(r *rank) {
		sizes := []int{1, 7, 127, 128, 129, 255, 256, 257, 4095, 4097}
		if !r.Config.Shrunk {
			sizes = append(sizes, 16<<10, 32<<10+1, 64<<10-1, 64<<10, 64<<10+1, 256<<10+1)
		}
		data := make([]byte, slices.Max(sizes)+1)
		r.Must(errorOf(rand.NewChaCha8([32]byte{}).Read(data)))
		w := newWindow[byte](r, len(data)+1)
		for i, n := range sizes {
			clear(w.mem[:n+2])
			style, got := epochStyles[i%len(epochStyles)], make([]byte, n)
			w.during(style, func() { r.Must(w.Put(r.right(), w.at(r.right(), 1), data[r.ID:][:n])) })
			equal(r, "the window", w.mem[:n+2], slices.Concat([]byte{0}, data[r.left():][:n], []byte{0}))
			w.during(style, func() { r.Must(w.Get(r.right(), w.at(r.right(), 1), got)) })
			equal(r, "what Get read", got, data[r.ID:][:n])
		}
		w.free()
	})
}

func TestAccessOutsideTheWindowIsRefusedAndWritesNothing(t *testing.T) {
	eachWindow(t, 2, func(r *rank) {
		n := streamedCount[int64](r)
		w := newWindow[int64](r, n)
		ones := repeated[int64](1, n+1)
		w.during(byLockAll, func() {
			for target := range r.Size {
				// The last ones wrap around to a valid offset once multiplied by 8.
				outside := []int{w.at(target, -1), w.at(target, n), -1, math.MinInt, math.MaxInt, math.MaxInt/8 + 1, math.MaxInt/4 + 1 + w.at(target, 0)}
				for _, a := range everyAccess[int64]() {
					for _, disp := range outside {
						r.gives(fmt.Sprint(a.name, " at ", disp), w.flushed(a, target, disp, ones[:1]), osc.ErrRange)
					}
				}
				for _, a := range slices.Concat(sliceAccesses[int64](), requestAccesses[int64]()) {
					r.gives(a.name+" across the end", w.flushed(a, target, w.at(target, n-1), ones[:2]), osc.ErrRange)
					r.gives(a.name+" across the start", w.flushed(a, target, w.at(target, -1), ones[:2]), osc.ErrRange)
					r.gives(a.name+" of too much", w.flushed(a, target, w.at(target, 0), ones), osc.ErrRange)
				}
			}
			r.Must(w.Put(r.right(), w.at(r.right(), n-1), []int64{5}))
		})
		equal(r, "the window", w.mem, append(make([]int64, n-1), 5))
		equal(r, "the buffer", ones, repeated[int64](1, n+1))
		w.free()
	})
}

func TestNullTakesEverythingWithNoEpochAndFetchesZero(t *testing.T) {
	eachWindow(t, 2, func(r *rank) {
		w := newWindow[int](r, 1)
		for _, a := range everyAccess[int]() {
			r.gives(a.name, a.issue(w, proc.Null, 99, []int{1}), nil)
		}
		r.Must(w.Flush(r.Ctx, proc.Null))
		r.Must(w.FlushLocal(r.Ctx, proc.Null))
		r.Must(w.Unlock(r.Ctx, proc.Null))
		r.Must(w.Lock(r.Ctx, osc.Exclusive, proc.Null))

		got := repeated(7, 3)
		got[0], _ = w.FetchAndOp(r.Ctx, proc.Null, 0, 7, proc.Sum)
		got[1], _ = w.CompareAndSwap(r.Ctx, proc.Null, 0, 7, 7)
		r.Must(w.GetAccumulate(proc.Null, 0, []int{7}, got[2:], proc.Sum))
		equal(r, "the fetched values", got, []int{0, 0, 0})
		w.free() // which shows that the Lock opened no epoch
	})
}

func TestEmptyOperationsChangeNothing(t *testing.T) {
	eachWindow(t, 2, func(r *rank) {
		w := newWindow[int](r, 2)
		w.during(byLockAll, func() {
			for _, a := range slices.Concat(sliceAccesses[int](), requestAccesses[int]()) {
				for _, i := range []int{0, 2, 1000} {
					r.gives(a.name, a.issue(w, r.right(), w.at(r.right(), i), nil), nil)
				}
			}
		})
		equal(r, "the window", w.mem, []int{0, 0})
		w.free()
	})
}

func TestInvalidRankIsRefused(t *testing.T) {
	eachWindow(t, 2, func(r *rank) {
		w := newWindow[int](r, 1)
		for _, bad := range []int{r.Size, proc.AnySource, math.MinInt, math.MaxInt} {
			r.Fails(w.Lock(r.Ctx, osc.Shared, bad), proc.ErrRank)
			w.during(byLocks, func() {
				for _, a := range everyAccess[int]() {
					r.gives(a.name, a.issue(w, bad, 0, []int{1}), proc.ErrRank)
				}
				r.Fails(w.Flush(r.Ctx, bad), proc.ErrRank)
				r.Fails(w.FlushLocal(r.Ctx, bad), proc.ErrRank)
				r.Fails(w.Unlock(r.Ctx, bad), proc.ErrRank)
			})
		}
		w.free()
	})
}

func TestWritesToAdjacentBytesNeverDamageEachOther(t *testing.T) {
	const each, rounds = 16, 20
	eachWindowAndProcesses(t, 3, func(r *rank) {
		w := newWindow[uint8](r, each*r.Size)
		w.during(byLockAll, func() {
			for round := range uint8(rounds) {
				for i := range each {
					at := w.at(0, i*r.Size+r.ID)
					if r.ID == 1 {
						r.Must(w.Put(0, at, []uint8{round + 1}))
					} else {
						r.Must(w.Accumulate(0, at, []uint8{1}, proc.Sum))
					}
				}
				r.Must(w.Flush(r.Ctx, 0))
			}
		})
		if r.ID == 0 {
			equal(r, "the window", w.mem, repeated[uint8](rounds, len(w.mem)))
		}
		w.free()
	})
}

func TestRequestCompletesWithNoFlush(t *testing.T) {
	eachWindow(t, 2, func(r *rank) {
		long, target := streamedCount[int](r), r.right()
		w := newWindow[int](r, 3*long)
		for _, n := range []int{1, long} {
			copy(w.mem, sequence(0, 3*long))
			w.during(byLocks, func() {
				buf := repeated(-1, n)
				r.Must(r.outcome(w.Rput(target, w.at(target, 0), buf)))
				r.Must(r.outcome(w.Rget(target, w.at(target, long), buf)))
				equal(r, "what Rget read", buf, sequence(long, n))

				buf = repeated(5, n)
				r.Must(r.outcome(w.Raccumulate(target, w.at(target, 2*long), buf, proc.Sum)))
				clear(buf)
				<-w.RgetAccumulate(target, w.at(target, 2*long), nil, buf, proc.NoOp).Done()
				equal(r, "what RgetAccumulate read", buf, sequence(2*long+5, n))
			})
			equal(r, "what Rput wrote", w.mem[:n], repeated(-1, n))
		}
		w.free()
	})
}

func TestFlushAndUnlockCompleteRequestsAndALaterWaitWritesNothing(t *testing.T) {
	eachWindow(t, 2, func(r *rank) {
		n, target := streamedCount[int](r), r.right()
		w := newWindow[int](r, 2*n)
		copy(w.mem, sequence(1, n))
		r.barrier()
		r.Must(w.Lock(r.Ctx, osc.Shared, target))
		for _, complete := range []func(context.Context, int) error{w.FlushLocal, w.Flush, w.Unlock} {
			got, earlier := make([]int, n), make([]int, 1)
			requests := []*proc.Request{
				w.Rget(target, w.at(target, 0), got),
				w.RgetAccumulate(target, w.at(target, 0), nil, earlier, proc.NoOp),
				w.Raccumulate(target, w.at(target, n), []int{1}, proc.Sum),
				w.Rput(target, w.at(target, n+1), make([]int, n-1)),
			}
			r.Must(complete(r.Ctx, target))
			equal(r, "the results", slices.Concat(got, earlier), append(sequence(1, n), 1))
			clear(got)
			for i, q := range requests {
				if _, done, err := q.Test(); !done || err != nil {
					r.Fatalf("request %d: done %v, error %v", i, done, err)
				}
			}
			r.Must(proc.WaitAll(r.Ctx, requests...))
			equal(r, "the buffer after Wait", got, make([]int, n))
		}
		w.free()
	})
}

func TestGoroutinesUseTheirOwnWindowsAndThenShareAnEpoch(t *testing.T) {
	const goroutines, rounds = 8, 6
	eachWindow(t, 2, func(r *rank) {
		target := r.right()
		own := make([]*window[int], goroutines)
		for i := range own {
			own[i] = newWindow[int](r, 1)
		}
		r.Together(goroutines, func(i int) {
			w := own[i]
			for round := range rounds {
				w.during([]epochStyle{byFence, byStart}[round%2], func() {
					r.Must(w.Accumulate(target, w.at(target, 0), []int{i}, proc.Sum))
				})
			}
			equal(r, "a goroutine's window", w.mem, []int{i * rounds})
			w.free()
		})

		w := newWindow[int](r, 1+goroutines)
		for _, style := range epochStyles {
			clear(w.mem)
			w.during(style, func() {
				r.Together(goroutines, func(i int) {
					r.Must(w.Put(target, w.at(target, 1+i), []int{2*goroutines*rounds + 1 + i}))
					for range rounds {
						r.Must(w.Accumulate(r.ID, w.at(r.ID, 0), []int{1}, proc.Sum))
						r.Must(errorOf(w.FetchAndOp(r.Ctx, target, w.at(target, 0), 1, proc.Sum)))
					}
				})
			})
			equal(r, "the common window", w.mem, sequence(2*goroutines*rounds, 1+goroutines))
		}
		w.free()
	})
}
