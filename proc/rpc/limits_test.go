package rpc_test

import (
	"context"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/rpc"
)

func TestHandlersThatBlockHoldUpNoOthers(t *testing.T) {
	const callers = 100
	testjob.Run(t, 2, func(r *testjob.Rank) {
		var arrived sync.WaitGroup
		arrived.Add(callers)
		e := open(r, handlers{"echo": echo, "meet": func(context.Context, int, []byte) ([]byte, error) {
			arrived.Done()
			arrived.Wait()
			return nil, nil
		}})
		for range 300 { // quick handlers first, so that the rank expects more of them
			r.Must(errorOf(e.Call(r.Ctx, 1-r.ID, "echo", nil)))
		}
		r.Together(callers, func(int) { r.Must(errorOf(e.Call(r.Ctx, 1-r.ID, "meet", nil))) })
		r.Must(e.Close(r.Ctx))
	})
}

func TestARankServesWhileItsProgramMakesNoCall(t *testing.T) {
	testjob.Run(t, 2, func(r *testjob.Rank) {
		e := open(r, handlers{"echo": echo})
		if r.ID == 0 {
			for _, size := range []int{8, 1 << 20, 8} {
				time.Sleep(3 * time.Millisecond) // for the server to fall asleep
				r.Must(errorOf(e.Call(r.Ctx, 1, "echo", make([]byte, size))))
			}
		}
		r.Meet("served")
		r.Must(e.Close(r.Ctx))
	})
}

func TestHandlersAndQueuedBytesAreBounded(t *testing.T) {
	const callers, maxHandlers, requestBytes, shareBytes = 200, 3, 10_000, 100_000
	testjob.Run(t, 2, func(r *testjob.Rank) {
		var running gauge
		e := open(r, handlers{"block": func(context.Context, int, []byte) ([]byte, error) {
			defer running.enter()()
			r.Await("counted")
			return nil, nil
		}}, rpc.WithMaxHandlers(maxHandlers), rpc.WithQueueBytes([]int{1 << 30, 2 * shareBytes}[r.ID]))
		if r.ID == 0 {
			r.Together(callers+1, func(g int) {
				if g < callers {
					r.Must(errorOf(e.Call(r.Ctx, 1, "block", make([]byte, requestBytes))))
					return
				}
				for !strings.Contains(r.Job.Report(), "191") && r.Ctx.Err() == nil { // all but the 9 that fit
					time.Sleep(time.Millisecond)
				}
				r.Signal("held")
			})
		} else {
			r.Await("held")
			for running.now.Load() < maxHandlers && r.Ctx.Err() == nil {
				time.Sleep(time.Millisecond)
			}
			if got := r.Job.Stats().Peers[0].BytesReceived; got > shareBytes {
				r.Fatalf("%d bytes have come", got)
			}
			r.Signal("counted")
		}
		r.Must(e.Close(r.Ctx))
		if peak := running.peak.Load(); peak != int64(r.ID*maxHandlers) {
			r.Fatalf("%d handlers ran at once", peak)
		}
	})
}

func TestNestedCallsNeverWaitForEachOthersPlaces(t *testing.T) {
	testjob.Run(t, 2, func(r *testjob.Rank) {
		e := open(r, handlers{"bounce": func(ctx context.Context, from int, left []byte) ([]byte, error) {
			if len(left) == 0 {
				return nil, nil
			}
			ctx, cancel := context.WithTimeout(ctx, time.Minute)
			defer cancel()
			reply, err := rpc.FromContext(ctx).Call(ctx, from, "bounce", left[1:])
			return append(reply, 1), err
		}}, rpc.WithMaxHandlers(1), rpc.WithQueueBytes(1))
		r.Together(8, func(g int) {
			if reply, err := e.Call(r.Ctx, g%2, "bounce", make([]byte, 10)); len(reply) != 10 {
				r.Fatalf("got %v and %v", reply, err)
			}
		})
		r.Must(e.Close(r.Ctx))
	})
}

func TestEndlessNestingIsAnError(t *testing.T) {
	testjob.Config{Path: testjob.Shm}.Run(t, 1, func(r *testjob.Rank) {
		var depth atomic.Int32
		e := open(r, handlers{"again": func(ctx context.Context, _ int, _ []byte) ([]byte, error) {
			depth.Add(1)
			return rpc.FromContext(ctx).Call(ctx, 0, "again", nil)
		}})
		r.Fails(errorOf(e.Call(r.Ctx, 0, "again", nil)), proc.ErrCount)
		if depth.Load() != 1001 {
			r.Fatalf("%d handlers ran", depth.Load())
		}
		r.Must(e.Close(r.Ctx))
	})
}

func TestAStoppedCallerIsNotHoardedForAndHoldsUpNobody(t *testing.T) {
	const callers, maxHandlers, replyBytes = 200, 4, 1 << 20
	for _, path := range []testjob.Path{testjob.Shm, testjob.TCP} {
		t.Run(string(path), func(t *testing.T) {
			p := testjob.Config{Path: path}.Spawn(t, 3, func(r *testjob.Rank) {
				var made atomic.Int32
				e := open(r, handlers{"echo": echo, "fetch": func(context.Context, int, []byte) ([]byte, error) {
					r.Await("stopped")
					made.Add(1)
					return make([]byte, replyBytes), nil
				}}, rpc.WithMaxHandlers(maxHandlers), rpc.WithQueueBytes(3*replyBytes))
				switch r.ID {
				case 0:
					for r.Job.Stats().Peers[1].BytesReceived < callers*1000 && r.Ctx.Err() == nil {
						time.Sleep(time.Millisecond)
					}
					r.Signal("asked")
					r.Await("served") // behind all of those
					if made.Load() > callers/4 {
						r.Fatalf("%d replies were made for a rank that reads none", made.Load())
					}
					r.Signal("counted")
				case 1:
					r.Together(callers, func(int) { r.Must(errorOf(e.Call(r.Ctx, 0, "fetch", make([]byte, 1000)))) })
				case 2:
					r.Await("stopped")
					r.Must(errorOf(e.Call(r.Ctx, 0, "echo", nil)))
					r.Signal("served")
				}
				r.Must(e.Close(r.Ctx))
			})
			p.Await("asked")
			p.Stop(1)
			p.Signal("stopped")
			p.Await("counted")
			p.Continue(1)
			p.Wait()
		})
	}
}

func TestNoGoroutineOutlastsItsEndpointOrItsJob(t *testing.T) {
	testjob.Config{Path: testjob.Shm}.Spawn(t, 1, func(r *testjob.Rank) {
		for _, end := range []func(*rpc.Endpoint) error{
			func(e *rpc.Endpoint) error { return e.Close(r.Ctx) },
			func(*rpc.Endpoint) error { return r.Job.Close(r.Ctx) },
		} {
			e := open(r, handlers{"echo": echo})
			r.Together(50, func(int) { r.Must(errorOf(e.Call(r.Ctx, 0, "echo", nil))) })
			r.Must(end(e))
			for stacks := make([]byte, 1<<20); strings.Contains(string(stacks[:runtime.Stack(stacks, true)]), "internal/service."); {
				r.Must(r.Ctx.Err())
				time.Sleep(time.Millisecond)
			}
		}
	}).Wait()
}
