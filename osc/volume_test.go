package osc_test

import (
	"runtime"
	"slices"
	"testing"

	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/osc"
	"github.com/weft/weft/proc"
)

func TestManyOperationsInOneEpochComplete(t *testing.T) {
	const n = 1<<16 + 100
	for _, path := range []testjob.Path{testjob.Shm, testjob.TCP} {
		t.Run(string(path), func(t *testing.T) {
			testjob.Config{Path: path, Shrunk: path == testjob.Shm}.Run(t, 2, func(job *testjob.Rank) {
				r := &rank{job, variant{created, noRank}}
				w, got := newWindow[int](r, n+1), make([]int, n)
				copy(w.mem, sequence(0, n))
				w.during(byFence, func() {
					for i := 0; i < n && r.ID == 0; i++ {
						r.Must(w.Get(1, i, got[i:i+1]))
					}
					for i := 0; i < n && r.ID == 1; i++ {
						r.Must(w.Accumulate(0, n, []int{1}, proc.Sum))
					}
				})
				if r.ID == 0 {
					equal(r, "what the Gets read, and the sum", slices.Concat(got, w.mem[n:]), sequence(0, n+1))
				}
				w.free()
			})
		})
	}
}

func TestRanksMayFloodEachOtherWithLongGets(t *testing.T) {
	const gets = 16
	eachWindow(t, 2, func(r *rank) {
		n, target := streamedCount[int](r), r.right()
		w, got := newWindow[int](r, n), make([]int, gets*n)
		copy(w.mem, sequence(r.ID, n))
		w.during(byFence, func() {
			for part := range slices.Chunk(got, n) {
				r.Must(w.Get(target, w.at(target, 0), part))
			}
		})
		want := sequence(target, n)
		for part := range slices.Chunk(got, n) {
			equal(r, "what a Get read", part, want)
		}
		w.free()
	})
}

func TestIssuingDoesNotWaitForAStoppedTarget(t *testing.T) {
	const n = 1 << 18
	for _, path := range []testjob.Path{testjob.Shm, testjob.TCP} {
		t.Run(string(path), func(t *testing.T) {
			job := testjob.Config{Path: path}.Spawn(t, 2, func(job *testjob.Rank) {
				r := &rank{job, variant{created, noRank}}
				w, ones := newWindow[int64](r, 2*n), repeated[int64](1, n)
				w.during(byFence, func() {
					job.Signal("open", r.ID)
					if r.ID == 1 {
						return
					}
					job.Await("stopped")
					for range 8 {
						r.Must(w.Accumulate(1, 0, ones, proc.Sum))
						r.Must(w.Accumulate(1, 0, ones[:1], proc.Max))
					}
					r.Must(w.Put(1, n, ones))
					job.Signal("issued")
				})
				if r.ID == 1 {
					equal(r, "the window", w.mem, append(repeated[int64](8, n), ones...))
				}
				w.free()
			})
			job.Await("open", 0)
			job.Await("open", 1)
			job.Stop(1)
			job.Signal("stopped")
			job.Await("issued")
			job.Continue(1)
			job.Wait()
		})
	}
}

func liveHeapBytes() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestSmallPutsTakeMemoryOnlyUntilTheyAreSent(t *testing.T) {
	const stride, limit = 100_000, 4 << 20
	puts := 1_000_000
	if testjob.Long() {
		puts = 10_000_000
	} else if hurried() {
		puts = stride
	}
	for _, path := range []testjob.Path{testjob.Shm, testjob.TCP} {
		t.Run(string(path), func(t *testing.T) {
			testjob.Config{Path: path}.Spawn(t, 2, func(job *testjob.Rank) {
				r := &rank{job, variant{created, noRank}}
				w, values := newWindow[int](r, puts+1), sequence(0, puts)
				before := liveHeapBytes()
				w.during(byFence, func() {
					for i := 0; i < puts && r.ID == 0; i++ {
						r.Must(w.Put(1, i, values[i:i+1]))
						if (i+1)%stride == 0 {
							// The reply paces the origin, so that little is unsent however slow the target.
							r.Must(errorOf(w.FetchAndOp(r.Ctx, 1, puts, 0, proc.NoOp)))
						}
					}
					if grown := liveHeapBytes() - before; grown > limit {
						r.Fatalf("%d Puts in one epoch hold %d bytes, want at most %d", puts, grown, limit)
					}
				})
				if r.ID == 1 {
					equal(r, "the window", w.mem[:puts], values)
				}
				runtime.KeepAlive(values)
				w.free()
			}).Wait()
		})
	}
}

func TestDirectPathAllocatesNothing(t *testing.T) {
	// The count covers a whole process, so each rank has its own.
	testjob.Config{Path: testjob.Shm}.Spawn(t, 2, func(job *testjob.Rank) {
		for _, kind := range []kind{allocated, shared} {
			r := &rank{job, variant{kind, noRank}}
			w, buf, result := newWindow[int64](r, 16), make([]int64, 4), make([]int64, 4)
			for target := range r.Size {
				at := 8 * r.ID
				for name, call := range map[string]func() error{
					"Put":            func() error { return w.Put(target, at, buf) },
					"Get":            func() error { return w.Get(target, at, buf) },
					"Accumulate":     func() error { return w.Accumulate(target, at, buf, proc.Max) },
					"GetAccumulate":  func() error { return w.GetAccumulate(target, at, buf, result, proc.Sum) },
					"FetchAndOp":     func() error { return errorOf(w.FetchAndOp(r.Ctx, target, at, 1, proc.Sum)) },
					"CompareAndSwap": func() error { return errorOf(w.CompareAndSwap(r.Ctx, target, at, 1, 2)) },
					"FlushAll":       func() error { return w.FlushAll(r.Ctx) },
				} {
					if got := testing.AllocsPerRun(200, func() {
						r.Must(w.Lock(r.Ctx, osc.Shared, target))
						r.Must(call())
						r.Must(w.Flush(r.Ctx, target))
						r.Must(w.Unlock(r.Ctx, target))
					}); got > 0 {
						r.Fatalf("an epoch with %s on rank %d of a %v allocates %v times", name, target, r.variant, got)
					}
				}
			}
			w.free()
		}
	}).Wait()
}
