package resources

import (
	"context"
	"errors"
	"runtime"
	"runtime/metrics"
	"testing"
	"time"

	"github.com/weft/weft/internal/base/race"
	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/osc"
	"github.com/weft/weft/osc/rdma"
	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/coll"
)

// liveHeap collects twice, since pools keep their contents through one collection.
func liveHeap() int {
	runtime.GC()
	awaitFinalizers()
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

// awaitFinalizers matters since each runtime.Pinner has one, and counts as live until that has run.
func awaitFinalizers() {
	counts := []metrics.Sample{{Name: "/gc/finalizers/queued:finalizers"}, {Name: "/gc/finalizers/executed:finalizers"}}
	for metrics.Read(counts); counts[1].Value.Uint64() < counts[0].Value.Uint64(); metrics.Read(counts) {
		time.Sleep(time.Millisecond)
	}
}

// wantIdle fails the test if the heap has grown by more than its bounded free lists explain.
func wantIdle(r *testjob.Rank, idle int, after string) {
	if grown := liveHeap() - idle; grown > mib {
		r.Fatalf("after %s the heap is %d KiB over its idle size", after, grown>>10)
	}
}

func must2[T any](v T, err error) T {
	must(err)
	return v
}

// A scene is what two ranks have made for one-sided access, with every window locked.
type scene struct {
	*testjob.Rank
	windows []*osc.Window[int64]
	domain  *rdma.Domain
	key     rdma.Key // of rank 0's region
}

// sceneCount is enough elements to need a flow.
const sceneCount = 9000

func newScene(r *testjob.Rank, windows int) *scene {
	s := &scene{Rank: r, domain: must2(rdma.Open(r.Ctx, r.World))}
	mem := make([]int64, sceneCount)
	for range windows {
		w := must2(osc.Create(r.Ctx, r.World, mem))
		r.Must(w.LockAll(r.Ctx))
		s.windows = append(s.windows, w)
	}
	key := []rdma.Key{must2(rdma.Register(s.domain, mem, rdma.Read|rdma.Write|rdma.Atomic)).Key()}
	r.Must(coll.Bcast(r.Ctx, r.World, 0, key))
	s.key = key[0]
	return s
}

// whileStopped runs issue on rank 1 while rank 0 is frozen. Once all that was issued is
// complete, both heaps must be back at their idle size.
func whileStopped(t *testing.T, windows int, issue func(s *scene)) {
	for _, c := range []testjob.Config{{Path: testjob.Shm}, {Path: testjob.TCP}, {Path: testjob.Shm, Shrunk: true}} {
		if race.Enabled && !c.Shrunk && !testjob.Long() {
			continue
		}
		t.Run(c.String(), func(t *testing.T) {
			p := c.Spawn(t, 2, func(r *testjob.Rank) {
				s := newScene(r, windows)
				idle := liveHeap()
				r.AwaitFreeze()
				if r.ID == 1 {
					issue(s)
					r.Thaw()
					for _, w := range s.windows {
						r.Must(w.FlushAll(r.Ctx))
					}
					must2(s.domain.FetchAdd(r.Ctx, s.key, 0, 0))
				}
				r.Must(coll.Barrier(r.Ctx, r.World))
				wantIdle(r, idle, "the backlog has gone")
				for _, w := range s.windows {
					r.Must(errors.Join(w.UnlockAll(r.Ctx), w.Free(r.Ctx)))
				}
				r.Must(s.domain.Close(r.Ctx))
			})
			p.Freeze(0)
			p.Wait()
		})
	}
}

// wantSmall fails the test unless n operations, which issue starts, take under 256 bytes each.
func (s *scene) wantSmall(what string, n int, issue func()) {
	before := liveHeap()
	issue()
	if each := (liveHeap() - before) / n; each >= 256 {
		s.Fatalf("%s take %d bytes each", what, each)
	}
}

func TestAlternatingPutsAndGetsToAStoppedTargetTakeLittleMemory(t *testing.T) {
	whileStopped(t, 1, func(s *scene) {
		const n = 65536
		w, src, dst := s.windows[0], []int64{1}, []int64{0}
		s.wantSmall("puts and gets", n, func() {
			for range n / 2 {
				s.Must(errors.Join(w.Put(0, 0, src), w.Get(0, 1, dst)))
			}
		})
	})
}

// inTurn returns a function that calls one of two, and the other next time.
func inTurn(first, second func()) func() {
	return func() {
		first()
		first, second = second, first
	}
}

func TestPendingOperationsOfEveryKindTakeLittleMemory(t *testing.T) {
	whileStopped(t, 1, func(s *scene) {
		w, src, dst, long := s.windows[0], make([]int64, 2), make([]int64, 3), make([]int64, sceneCount)
		apart := must2(proc.Indexed([]int{2, 0}, []int{1, 1}))
		for _, kind := range []struct {
			name  string
			n     int
			issue func()
		}{
			// These fill both channels with requests that are sent, which share one table.
			{"Rget and rdma.Get in turn", 8000, inTurn(func() { w.Rget(0, 0, dst) }, func() { rdma.Get(s.domain, s.key, 0, dst) })},
			{"rdma.Put", 3000, func() { rdma.Put(s.domain, s.key, 0, src) }},
			{"Raccumulate and Rget in turn", 3000, inTurn(func() { w.Raccumulate(0, 0, src, proc.Sum) }, func() { w.Rget(0, 0, dst) })},
			{"RgetAccumulate", 3000, func() { w.RgetAccumulate(0, 0, src, dst[:2], proc.Sum) }},
			{"PutLayout", 3000, func() { must(w.PutLayout(0, 0, apart, long, apart)) }},
			{"GetLayout", 3000, func() { must(w.GetLayout(0, 0, apart, dst, apart)) }},
			{"AccumulateLayout", 3000, func() { must(w.AccumulateLayout(0, 0, apart, src, nil, proc.Sum)) }},
			{"long Rput", 200, func() { w.Rput(0, 0, long) }},
			{"long Rget", 200, func() { w.Rget(0, 0, long) }},
		} {
			s.wantSmall(kind.name, kind.n, func() {
				for range kind.n {
					kind.issue()
				}
			})
		}
	})
}

func TestOnePendingPutOnEachOfManyWindowsTakesLittleMemory(t *testing.T) {
	whileStopped(t, 200, func(s *scene) {
		s.wantSmall("lone puts", len(s.windows), func() {
			for _, w := range s.windows {
				s.Must(w.Put(0, 0, []int64{1}))
			}
		})
	})
}

func TestCallsThatGiveUpOnAStoppedTargetDoNotPileUp(t *testing.T) {
	whileStopped(t, 2, func(s *scene) {
		w, unlocked, ended := s.windows[0], s.windows[1], testjob.Ended()
		s.Must(errors.Join(unlocked.UnlockAll(s.Ctx), w.Put(0, 0, []int64{1})))
		giveUp := func(n int) {
			for range n {
				s.Fails(unlocked.Lock(ended, osc.Exclusive, 0), context.Canceled)
				s.Fails(w.Flush(ended, 0), context.Canceled)
				_, err := w.FetchAndOp(ended, 0, 0, 1, proc.Sum)
				s.Fails(err, context.Canceled)
				_, err = s.domain.CompareAndSwap(ended, s.key, 0, 0, 1)
				s.Fails(err, context.Canceled)
			}
		}
		giveUp(4200) // as many as may be sent without a reply
		before := liveHeap()
		giveUp(2000)
		if grown := liveHeap() - before; grown > 64<<10 {
			s.Fatalf("8,000 more calls that gave up have left %d KiB", grown>>10)
		}
		s.Must(unlocked.LockAll(s.Ctx, osc.NoCheck))
	})
}

func TestNothingIsKeptForFreedWindowsReleasedRegionsAndClosedDomains(t *testing.T) {
	testjob.Config{Path: testjob.Shm}.Spawn(t, 2, func(r *testjob.Rank) {
		idle := liveHeap()
		w := must2(osc.Create(r.Ctx, r.World, make([]byte, 8*mib)))
		r.Must(errors.Join(w.Fence(r.Ctx), w.Put(1-r.ID, 0, []byte{1}), w.Fence(r.Ctx), w.Free(r.Ctx)))
		wantIdle(r, idle, "a window is freed")

		const n = 100_000
		dynamic, mem, disps := must2(osc.CreateDynamic[byte](r.Ctx, r.World)), make([]byte, n), make([]int, n)
		for i := range disps {
			disps[i] = must2(dynamic.Attach(mem[i : i+1]))
		}
		for i := range disps {
			r.Must(dynamic.Detach(disps[n-1-i]))
		}
		wantIdle(r, idle, "regions are detached")
		r.Must(dynamic.Free(r.Ctx))

		d, regions := must2(rdma.Open(r.Ctx, r.World)), make([]*rdma.Region, n)
		for i := range regions {
			regions[i] = must2(rdma.Register[byte](d, nil, rdma.Read))
		}
		for _, region := range regions {
			r.Must(region.Release())
		}
		wantIdle(r, idle, "regions are released")
		must2(rdma.Register(d, make([]byte, 8*mib), rdma.Read))
		r.Must(d.Close(r.Ctx))
		wantIdle(r, idle, "a domain is closed")
		runtime.KeepAlive(d)
	}).Wait()
}
