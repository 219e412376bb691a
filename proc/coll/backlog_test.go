package coll_test

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/coll"
)

func liveHeapBytes() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // which empties the pools
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestABacklogOfCollectivesIsSmallAndLeavesNothing(t *testing.T) {
	const calls = 1<<13 + 100 // just after a queue has doubled
	for name, start := range map[string]func(c *proc.Comm, words []int, parts [][]int) *proc.Request{
		"Iallreduce": func(c *proc.Comm, words []int, _ [][]int) *proc.Request {
			return coll.Iallreduce(c, words, words, proc.Max)
		},
		"IalltoallvInto": func(c *proc.Comm, _ []int, parts [][]int) *proc.Request {
			return coll.IalltoallvInto(c, parts, parts)
		},
	} {
		for _, path := range []testjob.Path{testjob.Shm, testjob.TCP} {
			t.Run(name+"-"+string(path), func(t *testing.T) {
				testjob.Config{Path: path}.Run(t, 2, func(r *testjob.Rank) {
					requests, words, parts := make([]*proc.Request, calls), make([]int, calls), make([][]int, 2)
					startAll := func() {
						for i := range requests {
							requests[i] = start(r.World, words[i:][:1], parts)
						}
					}
					r.Meet("allocated")
					if r.ID == 1 {
						r.Await("measured")
						startAll()
						r.Must(proc.WaitAll(r.Ctx, requests...))
						r.Signal("finished")
						r.Await("measured again")
						return
					}
					idle := liveHeapBytes()
					startAll()
					pending := (liveHeapBytes() - idle) / calls
					r.Signal("measured")
					r.Must(proc.WaitAll(r.Ctx, requests...))
					r.Await("finished")
					left := (liveHeapBytes() - idle) / calls
					r.Signal("measured again")
					runtime.KeepAlive(startAll)
					t.Logf("each call takes %d bytes while it is pending, and %d afterwards", pending, left)
					if pending >= 256 || left >= 64 {
						r.Fatalf("that is too much")
					}
				})
			})
		}
	}
}

// backlogged starts more collectives than are under way at once, and returns a check of their results.
func backlogged(m member) (requests []*proc.Request, check func()) {
	const rounds = 40
	add := proc.NewOp(true, func(a, b []int) {
		for i := range b {
			b[i] += a[i]
		}
	})
	var got, want [][]int
	expect := func(values ...int) []int {
		got, want = append(got, make([]int, len(values))), append(want, values)
		return got[len(got)-1]
	}
	for n := range rounds {
		own, all, whole := []int{n}, slices.Repeat([][]int{{n}}, m.size), slices.Repeat([]int{n}, m.size)
		gathered, exchanged := expect(whole...), expect(whole...)
		requests = append(requests,
			coll.Iallreduce(m.comm, own, expect(n*m.size), proc.Sum),
			coll.Iallreduce(m.comm, own, expect(n*m.size), add),
			coll.IscattervInto(m.comm, n%m.size, all, expect(n)),
			coll.IallgathervInto(m.comm, own, slices.Collect(slices.Chunk(gathered, 1))),
			coll.IalltoallvInto(m.comm, all, slices.Collect(slices.Chunk(exchanged, 1))))
	}
	sum := expect(m.size)
	persistent, err := coll.AllreduceInit(m.comm, []int{1}, sum, proc.Sum)
	m.Must(err)
	m.Must(persistent.Start())
	rejected := coll.Iallreduce(m.comm, []int{1}, nil, proc.Sum)
	return append(requests, persistent), func() {
		_, err := rejected.Wait(m.Ctx)
		m.Fails(err, proc.ErrCount)
		if !slices.EqualFunc(got, want, slices.Equal) {
			m.Fatalf("got %v, want %v", got, want)
		}
	}
}

func TestABacklogOfCollectivesAdvancesWithNoFurtherCall(t *testing.T) {
	testjob.Each(t, func(t *testing.T, c testjob.Config) {
		c.Run(t, 3, func(r *testjob.Rank) {
			dup, err := r.World.Dup(r.Ctx)
			r.Must(err)
			if r.ID != 0 {
				r.Await("started")
			}
			requests, check := backlogged(in(r, dup))
			r.Must(dup.Free())
			if r.ID == 0 {
				r.Signal("started")
				r.Await("finished", 1)
			}
			slices.Reverse(requests)
			r.Must(proc.WaitAll(r.Ctx, requests...))
			r.Signal("finished", r.ID)
			check()
		})
	})
}

func TestABlockingCollectiveTakesItsPlaceBehindABacklog(t *testing.T) {
	eachPath(t, []int{3}, func(m member) {
		for _, ctx := range []context.Context{m.Ctx, testjob.Ended()} {
			if m.me != 0 {
				m.Await("started", ctx == m.Ctx)
			}
			requests, check := backlogged(m)
			if m.me == 0 {
				m.Signal("started", ctx == m.Ctx)
			}
			if err := coll.Barrier(ctx, m.comm); ctx == m.Ctx {
				m.Must(err)
			}
			m.Must(proc.WaitAll(m.Ctx, requests...))
			check()
		}
	})
}

func TestCloseEndsABacklogOfCollectives(t *testing.T) {
	ctx, jobs := shrunk(testjob.Shm).Start(t, 2)
	requests := make([]*proc.Request, 200)
	for i := range requests {
		requests[i] = coll.Ibarrier(jobs[0].World())
	}
	blocked := make(chan error)
	go func() { blocked <- coll.Barrier(ctx, jobs[0].World()) }()
	time.Sleep(moment)
	if err := jobs[0].Close(ctx); err != nil {
		t.Fatal(err)
	}
	for i, request := range requests {
		if _, err := request.Wait(ctx); !errors.Is(err, proc.ErrClosed) {
			t.Fatalf("call %d ended with %v", i, err)
		}
	}
	if err := <-blocked; !errors.Is(err, proc.ErrClosed) {
		t.Errorf("the blocking call ended with %v", err)
	}
}

func TestABlockingCallKeepsItsPlaceBehindABacklog(t *testing.T) {
	testjob.Config{Path: testjob.Shm}.Run(t, 2, func(r *testjob.Rank) {
		if r.ID == 1 {
			r.Await("started")
		}
		var requests []*proc.Request
		for range 100 {
			requests = append(requests, coll.Ibarrier(r.World))
		}
		r.Together(2, func(i int) {
			if i == 0 {
				r.Must(coll.Barrier(r.Ctx, r.World))
				r.Signal("passed", r.ID)
				return
			}
			if r.ID == 1 {
				r.Await("passed", 1)
			}
			for r.ID == 0 && !strings.Contains(r.Job.Report(), "has waited") {
				time.Sleep(time.Millisecond)
			}
			requests = append(requests, coll.Ibcast(r.World, 0, []int{1}))
			if r.ID == 0 {
				r.Signal("started")
			}
		})
		r.Must(proc.WaitAll(r.Ctx, requests...))
	})
}
