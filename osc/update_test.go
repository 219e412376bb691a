package osc_test

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/osc"
	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/coll"
)

// In the jobs of these tests rank 0 is the target, and rank 1 its neighbour. On the mixed
// path rank 2 is a neighbour too if there are five ranks, and the rest are on another host.

// eachMappedWindow runs fn for the windows whose parts neighbours update directly.
func eachMappedWindow(t *testing.T, n int, fn func(r *rank)) {
	for _, c := range []struct {
		testjob.Config
		kind
	}{
		{testjob.Config{Path: testjob.Shm, Shrunk: true}, shared},
		{testjob.Config{Path: testjob.Mixed}, allocated},
	} {
		t.Run(c.String(), func(t *testing.T) {
			c.Run(t, n, func(job *testjob.Rank) { fn(&rank{job, variant{c.kind, noRank}}) })
		})
	}
}

// until waits for a condition that another goroutine or rank brings about.
func (r *rank) until(done func() bool) {
	for !done() {
		r.Must(r.Ctx.Err())
		time.Sleep(100 * time.Microsecond)
	}
}

// checkLongAgainstShort has every rank add to all of rank 0's elements, while another
// goroutine of each adds to a few of them in every short way.
func checkLongAgainstShort[T int8 | int32 | int64](r *rank, style epochStyle, n int, length time.Duration) {
	w, ones := newWindow[T](r, n), repeated[T](1, n)
	added, earlier := make([]T, n), make([]T, n)
	var longs T
	w.during(style, func() {
		end, first := time.Now().Add(length), w.at(0, 0)
		r.Together(2, func(goroutine int) {
			for turn := 0; turn < 4 || time.Now().Before(end); turn++ {
				i := turn * 61 % (n - 1)
				switch {
				case goroutine == 0 && turn%4 == 3:
					r.Must(w.AccumulateLayout(0, first, w.backwards(n), ones, nil, proc.Sum))
				case goroutine == 0 && turn%4 == 2 && style.passive():
					r.Must(r.outcome(w.RgetAccumulate(0, first, ones, earlier, proc.Sum)))
				case goroutine == 0:
					r.Must(w.Accumulate(0, first, ones, proc.Sum))
				case turn%3 == 0:
					r.Must(w.Accumulate(0, first+i, ones[:1], proc.Sum))
				case turn%3 == 1:
					r.Must(errorOf(w.FetchAndOp(r.Ctx, 0, first+i, 1, proc.Sum)))
				default:
					old, err := w.FetchAndOp(r.Ctx, 0, first+i, 0, proc.NoOp)
					r.Must(err)
					was, err := w.CompareAndSwap(r.Ctx, 0, first+i, old, old+1)
					r.Must(err)
					if was != old {
						continue
					}
				}
				if goroutine == 1 {
					added[i]++
					continue
				}
				longs++
				if turn%4 == 3 { // which keeps a rank whose updates travel from running far ahead
					r.Must(errorOf(w.FetchAndOp(r.Ctx, 0, first, 0, proc.NoOp)))
				}
			}
		})
	})
	for i := range added {
		added[i] += longs
	}
	r.Must(coll.Allreduce(r.Ctx, r.World, added, added, proc.Sum))
	if r.ID == 0 {
		equal(r, "the sums", w.mem, added)
	}
	w.free()
}

func TestLongAccumulatesAreAtomicAgainstShortUpdatesOnEveryPath(t *testing.T) {
	length := 15 * time.Millisecond
	if testjob.Long() {
		length *= 20
	}
	test := func(r *rank) {
		checkLongAgainstShort[int64](r, byLockAll, 300, length)
		checkLongAgainstShort[int32](r, byFence, 20_001, length)
		checkLongAgainstShort[int8](r, byStart, 1001, length)
	}
	t.Run("goroutines", func(t *testing.T) { eachMappedWindow(t, 3, test) })
	t.Run("processes", func(t *testing.T) {
		testjob.Config{Path: testjob.Mixed}.Spawn(t, 3, func(job *testjob.Rank) { test(&rank{job, variant{allocated, noRank}}) }).Wait()
	})
	t.Run("fallback", func(t *testing.T) {
		testjob.Config{Path: testjob.Shm}.Run(t, 3, func(job *testjob.Rank) { test(&rank{job, variant{allocated, oddRanks}}) })
	})
}

func TestUpdatesWaitInOrderForAStalledLongOneAndNothingElseDoes(t *testing.T) {
	const holder, n = 1, 200
	eachMappedWindow(t, 5, func(r *rank) {
		w := newWindow[int64](r, r.Size*(n+1))
		first, spare, read := r.ID*n, r.Size*n+r.ID, make([]int64, n)
		w.during(byLockAll, func() {
			addNow(w, 0, first, 0) // which opens the guard
			r.barrier()
			if r.ID == holder {
				goOn := osc.StallLongUpdate(w.Window, 0)
				r.barrier()
				r.barrier()
				equal(r, "the elements", w.readNow(0, 0, r.Size*n), make([]int64, r.Size*n))
				goOn()
				return
			}
			r.barrier()
			r.Must(errors.Join(w.Put(0, spare, []int64{9}), w.Flush(r.Ctx, 0)))
			equal(r, "what was put", w.readNow(0, spare, 1), []int64{9})

			// Each kind of frame is the first to be postponed for one of the ranks.
			updates := []func(){
				func() { r.Must(w.Accumulate(0, first, []int64{1}, proc.Sum)) },
				func() { r.Must(w.Accumulate(0, first, repeated[int64](2, n), proc.Sum)) },
				func() { r.Must(w.GetAccumulate(0, first, []int64{4}, make([]int64, 1), proc.Sum)) },
			}
			for i := range updates {
				updates[(r.ID+i)%len(updates)]()
			}
			r.Must(w.Accumulate(0, first, []int64{10}, proc.Prod))
			r.Must(w.GetAccumulate(0, first, nil, read, proc.NoOp))
			timesOut(r, func(ctx context.Context) error { return w.Flush(ctx, 0) })
			timesOut(r, func(ctx context.Context) error { return errorOf(w.FetchAndOp(ctx, 0, first, 0, proc.Sum)) })
			timesOut(r, func(ctx context.Context) error { return errorOf(w.CompareAndSwap(ctx, 0, first, -1, 0)) })
			if r.ID == 0 {
				r.until(func() bool { _, origins := osc.Postponed(w.Window); return origins == r.Size-1 })
			}
			r.barrier()
			r.Must(w.Flush(r.Ctx, 0))
			equal(r, "the elements", read, append([]int64{70}, repeated[int64](2, n-1)...))
		})
		w.free()
	})
}

func TestEpochEndsAtItsTargetOnlyAfterItsPostponedUpdates(t *testing.T) {
	const holder, origin = 1, 2
	for _, leaves := range []bool{false, true} {
		testjob.Config{Path: testjob.Mixed}.Run(t, 3, func(job *testjob.Rank) {
			r := &rank{job, variant{allocated, noRank}}
			w := newWindow[int64](r, 1)
			switch r.ID {
			case holder:
				goOn := osc.StallLongUpdate(w.Window, 0)
				r.Signal("stalled")
				r.Await("waited")
				goOn()
				r.Await("applied")
			case origin:
				r.Await("stalled")
				r.Must(errors.Join(w.Start(r.Ctx, []int{0}), w.Accumulate(0, 0, []int64{5}, proc.Sum), w.Complete(r.Ctx)))
				if leaves {
					return
				}
				r.tell(0)
			default:
				r.Must(w.Post([]int{origin}))
				if _, err := proc.Recv[byte](r.Ctx, r.World, origin, 0, nil); leaves != errors.Is(err, proc.ErrLeft) {
					r.Fatalf("Recv gave %v", err)
				}
				timesOut(r, w.Wait)
				r.Signal("waited")
				r.Must(w.Wait(r.Ctx))
				equal(r, "the window", w.mem, []int64{5})
				r.Signal("applied")
			}
			if err := w.Free(r.Ctx); !leaves {
				r.Must(err)
			}
		})
	}
}

func TestPostponedUpdatesGoOnWhenTheirHolderLeavesWithoutAWord(t *testing.T) {
	const holder, origin = 1, 2
	testjob.Config{Path: testjob.Shm}.Run(t, 3, func(job *testjob.Rank) {
		r := &rank{job, variant{allocated, noRank}}
		w := newWindow[int64](r, 1)
		switch r.ID {
		case holder:
			osc.StallLongUpdate(w.Window, 0)
			r.Signal("stalled")
			r.Await("postponed")
			osc.ReleaseSilently(w.Window, 0)
		case origin:
			r.Await("stalled")
			w.whileLocked(osc.Shared, 0, func() { r.Must(w.Accumulate(0, 0, []int64{5}, proc.Sum)) })
			r.Signal("applied")
		default:
			r.until(func() bool { _, origins := osc.Postponed(w.Window); return origins > 0 })
			r.Signal("postponed")
			r.Await("applied")
			equal(r, "the window", w.Local(), []int64{5})
		}
	})
}

func TestPostponedUpdatesGoOnWhenTheirHolderSpeaksOnlyDuringItsFree(t *testing.T) {
	const holder, origin = 1, 2
	testjob.Config{Path: testjob.Shm}.Run(t, 3, func(job *testjob.Rank) {
		r := &rank{job, variant{allocated, noRank}}
		w := newWindow[int64](r, 1)
		freeAnd := func(meanwhile func()) {
			r.Together(2, func(i int) {
				if i == 0 {
					r.Must(w.Free(r.Ctx))
					return
				}
				r.until(func() bool { return osc.Freeing(w.Window) })
				meanwhile()
			})
		}
		switch r.ID {
		case holder:
			osc.StallLongUpdate(w.Window, 0)
			r.Signal("stalled")
			r.Await("postponed")
			tell := osc.ReleaseSilently(w.Window, 0)
			freeAnd(tell)
			tell() // too late to matter
		case origin:
			r.Await("stalled")
			w.whileLocked(osc.Shared, 0, func() {
				r.Must(errors.Join(w.Accumulate(0, 0, []int64{5}, proc.Sum), w.Flush(r.Ctx, 0)))
				equal(r, "the window", w.readNow(0, 0, 1), []int64{5})
			})
			r.Must(w.Free(r.Ctx))
		default:
			r.until(func() bool { _, origins := osc.Postponed(w.Window); return origins > 0 })
			freeAnd(func() { r.Signal("postponed") })
		}
		r.barrier()
	})
}

func TestTargetKeepsLittleOfAFloodOfPostponedUpdates(t *testing.T) {
	const n, rounds = 4 << 10, 1000
	testjob.Config{Path: testjob.Shm}.Run(t, 3, func(job *testjob.Rank) {
		r := &rank{job, variant{allocated, noRank}}
		w, ones := newWindow[int64](r, n), repeated[int64](1, n)
		w.during(byLockAll, func() {
			goOn := func() {}
			if r.ID == 1 {
				goOn = osc.StallLongUpdate(w.Window, 0)
			}
			r.barrier()
			for i := 0; r.ID == 2 && i < rounds; i++ {
				r.Must(w.Accumulate(0, 0, ones, proc.Sum))
			}
			for range rounds { // time enough for it all to travel
				r.barrier()
			}
			if kept, _ := osc.Postponed(w.Window); kept > 8*n*rounds/4 {
				r.Fatalf("the target keeps %d bytes", kept)
			}
			r.barrier()
			goOn()
		})
		if r.ID == 0 {
			equal(r, "the sums", w.mem, repeated[int64](rounds, n))
		}
		w.free()
	})
}

func TestLongUpdatesFinishBesideAStalledShortOne(t *testing.T) {
	const n = 10_000
	eachMappedWindow(t, 3, func(r *rank) {
		w := newWindow[int64](r, n)
		w.during(byLockAll, func() {
			if r.ID == 1 {
				defer osc.StallShortUpdate(w.Window, 0)()
			}
			r.barrier()
			r.Must(errors.Join(w.Accumulate(0, 0, repeated[int64](1, n), proc.Sum), w.Flush(r.Ctx, 0)))
			r.barrier()
		})
		if r.ID == 0 {
			equal(r, "the sums", w.mem, repeated(int64(r.Size), n))
		}
		w.free()
	})
}

func TestLongUpdateThatIsHeldUpHalfwayIsAppliedOnce(t *testing.T) {
	const n = 1 << 18
	if runtime.GOMAXPROCS(0) == 1 {
		t.Skip("the stall needs a goroutine that runs beside the update")
	}
	neighbours(t, shared, func(r *rank) {
		w := newWindow[int64](r, n)
		part, err := w.Shared(1)
		r.Must(err)
		terms, earlier := make([]int64, n), make([]int64, n)
		for i := range terms {
			terms[i] = int64(i + 1)
		}
		multiple := func(k int64) []int64 {
			s := slices.Clone(terms)
			for i := range s {
				s[i] *= k
			}
			return s
		}
		swapped, rounds := slices.Concat(terms[n/2:], terms[:n/2]), int64(0)
		w.during(byLockAll, func() {
			for _, layout := range []*proc.Layout{nil, w.backwards(n)} {
				// It goes on until the stall has come in the middle.
				for halfway := r.ID != 0; !halfway; rounds++ {
					var issued atomic.Bool
					r.Together(2, func(i int) {
						switch {
						case i == 0 && layout == nil:
							r.Must(w.GetAccumulate(1, 0, terms, earlier, proc.Sum))
						case i == 0:
							r.Must(w.AccumulateLayout(1, 0, layout, swapped, nil, proc.Sum))
						default:
							changed := func(i int) bool { return atomic.LoadInt64(&part[i]) != rounds*terms[i] }
							for !changed(0) && !changed(n/2) && !issued.Load() {
								runtime.Gosched()
							}
							goOn := osc.StallLongUpdate(w.Window, 1)
							r.until(issued.Load)
							halfway = !changed(n-1) || !changed(n/2-1)
							goOn()
						}
						issued.Store(true)
					})
					r.Must(w.Flush(r.Ctx, 1))
					equal(r, "the sums", part, multiple(rounds+1))
					if layout == nil {
						equal(r, "the earlier elements", earlier, multiple(rounds))
					}
				}
			}
		})
		w.free()
	})
}

func TestLongUpdateReadsItsOperandBeforeItOverwritesThat(t *testing.T) {
	const n = 20_000
	for _, k := range []kind{created, allocated} {
		neighbours(t, k, func(r *rank) {
			w, buf := newWindow[int](r, n+1), sequence(0, n+1)
			copy(w.mem, buf)
			want := make([]int, n)
			for i := range want {
				want[i] = 3*i + 1
			}
			w.during(byLockAll, func() {
				r.Must(w.Accumulate(r.ID, 1, w.mem[:n], proc.Sum))
				r.Must(w.GetAccumulate(r.ID, 1, buf[:n], buf[1:], proc.Sum))
			})
			equal(r, "the sums", w.mem[1:], want)
			w.free()
		})
	}
}

// Another goroutine's call can see the first element ahead of the last only if it
// has had the rank's lock in the middle of an accumulate.
func TestLongAccumulateLetsOtherGoroutinesCallMeanwhile(t *testing.T) {
	const n = 1 << 20
	for _, c := range []struct {
		kind
		lock osc.LockKind
	}{{created, osc.Shared}, {allocated, osc.Exclusive}, {shared, osc.Shared}, {dynamic, osc.Shared}} {
		neighbours(t, c.kind, func(r *rank) {
			count := n * (1 - r.ID)
			w, ones := newWindow[float64](r, count), repeated[float64](1, count)
			observed := w.Window
			if r.kind == dynamic { // where the calls would queue behind the accumulate
				var err error
				observed, err = osc.Create(r.Ctx, r.World, w.mem)
				r.Must(errors.Join(err, observed.Fence(r.Ctx)))
			}
			ends := r.layout(proc.Indexed([]int{0, n - 1}, []int{1, 1}))
			var seen atomic.Bool
			watch := func(i int) {
				for !seen.Load() {
					r.Must(r.Ctx.Err())
					if i == 0 {
						r.Must(errors.Join(w.Accumulate(0, w.at(0, 0), ones, proc.Sum), w.Flush(r.Ctx, 0)))
						continue
					}
					var got [2]float64
					r.Must(observed.GetLayout(0, 0, ends, got[:], nil))
					seen.Store(got[0] > got[1])
				}
			}
			if r.ID == 0 {
				w.whileLocked(c.lock, 0, func() { r.Together(2, watch) })
			}
			if r.kind == dynamic {
				r.Must(errors.Join(observed.Fence(r.Ctx), observed.Free(r.Ctx)))
			}
			w.free()
		})
	}
}

func TestDirectUpdatesAllocateNothing(t *testing.T) {
	const n = 8 << 10
	neighbours(t, allocated, func(r *rank) {
		w, ones := newWindow[int64](r, n), repeated[int64](1, n)
		w.during(byLockAll, func() {
			if r.ID == 1 {
				r.Await("counted")
				return
			}
			allocations := testing.AllocsPerRun(100, func() {
				r.Must(w.Accumulate(1, 0, ones, proc.Sum))
				r.Must(w.Accumulate(1, 0, ones[:1], proc.Max))
				r.Must(errorOf(w.CompareAndSwap(r.Ctx, 1, 0, 0, 1)))
			})
			if allocations != 0 {
				r.Fatalf("three updates allocate %v times", allocations)
			}
			r.Signal("counted")
		})
		w.free()
	})
}

func TestDeathInALongAccumulateIsReportedToThoseThatWaitForIt(t *testing.T) {
	t.Parallel()
	p := testjob.Config{Path: testjob.Mixed}.Spawn(t, 5, func(job *testjob.Rank) {
		r := &rank{job, variant{allocated, noRank}}
		w := newWindow[int64](r, 100)
		r.Must(w.LockAll(r.Ctx))
		r.barrier()
		if r.ID == 1 {
			osc.StallLongUpdate(w.Window, 0)
			r.Signal("stalled")
			<-r.Ctx.Done()
		}
		r.Await("stalled")
		r.Must(w.Accumulate(0, 0, repeated[int64](1, 100), proc.Sum))
		job.Signal("issued", r.ID)
		blames(r, errorOf(w.FetchAndOp(r.Ctx, 0, 0, 1, proc.Sum)), 1, false)
		blames(r, w.UnlockAll(r.Ctx), 1, false)
		blames(r, w.Free(r.Ctx), 1, false)
	})
	for _, rank := range []int{0, 2, 3, 4} {
		p.Await("issued", rank)
	}
	p.Kill(1)
	p.Wait()
}

func TestProcessThatIsStoppedInLongAccumulatesCostsNoUpdateAndNoDeadline(t *testing.T) {
	t.Parallel()
	const n, stops = 1 << 16, 5
	p := testjob.Config{Path: testjob.Mixed}.Spawn(t, 3, func(job *testjob.Rank) {
		r := &rank{job, variant{allocated, noRank}}
		w, ones, added := newWindow[int64](r, n), repeated[int64](1, n), []int64{0}
		add := func() {
			r.Must(w.Accumulate(0, 0, ones, proc.Sum))
			added[0]++
		}
		w.during(byLockAll, func() {
			var finished atomic.Bool
			r.Together(2, func(i int) {
				for i == 1 && r.ID == 1 && !finished.Load() {
					add()
					r.Must(w.Flush(r.Ctx, 0))
				}
				for stop := 0; i == 0 && stop < stops; stop++ {
					if r.ID != 1 {
						r.Must(w.Flush(r.Ctx, 0))
						job.Signal("ready", r.ID, stop)
						job.Await("stopped", stop)
						add()
						err := impatiently(r, 10*time.Millisecond, func(ctx context.Context) error { return w.Flush(ctx, 0) })
						if !errors.Is(err, context.DeadlineExceeded) {
							r.Must(err)
						}
						job.Signal("returned", r.ID, stop)
					}
					job.Await("continued", stop)
				}
				if i == 0 {
					finished.Store(true)
				}
			})
		})
		r.Must(coll.Allreduce(r.Ctx, r.World, added, added, proc.Sum))
		if r.ID == 0 {
			equal(r, "the sums", w.mem, repeated(added[0], n))
		}
		w.free()
	})
	for stop := range stops {
		p.Await("ready", 0, stop)
		p.Await("ready", 2, stop)
		p.Stop(1)
		p.Signal("stopped", stop)
		p.Await("returned", 0, stop)
		p.Await("returned", 2, stop)
		p.Continue(1)
		p.Signal("continued", stop)
	}
	p.Wait()
}

func TestALockWithNoCheckDoesNotOvertakeACompletedEpoch(t *testing.T) {
	testjob.Config{Path: testjob.Mixed}.Run(t, 3, func(job *testjob.Rank) {
		r := &rank{job, variant{allocated, noRank}}
		w := newWindow[int64](r, 64)
		switch r.ID {
		case 0:
			r.Must(errors.Join(w.Post([]int{2}), w.Wait(r.Ctx)))
		case 1:
			goOn := osc.StallLongUpdate(w.Window, 0)
			r.Signal("stalled")
			r.Await("completed")
			time.Sleep(20 * time.Millisecond) // a slow machine can only make this miss a fault
			goOn()
		case 2:
			r.Await("stalled")
			r.Must(errors.Join(w.Start(r.Ctx, []int{0}), w.Accumulate(0, 0, []int64{5}, proc.Sum), w.Complete(r.Ctx)))
			r.Signal("completed")
			got := []int64{0}
			r.Must(errors.Join(w.Lock(r.Ctx, osc.Shared, 0, osc.NoCheck), w.Get(0, 0, got), w.Unlock(r.Ctx, 0)))
			if got[0] != 5 {
				r.Fatalf("the next epoch reads %d", got[0])
			}
		}
		r.barrier()
		r.Must(w.Free(r.Ctx))
	})
}
