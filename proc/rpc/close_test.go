package rpc_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/rpc"
)

func TestCloseDrainsTheCallsUnderWayAndThoseNestedInThem(t *testing.T) {
	testjob.Run(t, 3, func(r *testjob.Rank) {
		e := open(r, handlers{"echo": echo, "forward": func(ctx context.Context, _ int, request []byte) ([]byte, error) {
			r.Signal("began")
			for e := rpc.FromContext(ctx); errorOf(e.Call(r.Ctx, 1, "echo", nil)) == nil; { // until all have entered Close
				time.Sleep(time.Millisecond)
			}
			return rpc.FromContext(ctx).Call(ctx, 2, "echo", request)
		}})
		r.Together(2, func(g int) {
			if g == 0 {
				r.Await("began")
				r.Must(e.Close(r.Ctx))
			} else if r.ID == 0 {
				if reply, err := e.Call(r.Ctx, 1, "forward", []byte("through")); string(reply) != "through" {
					r.Fatalf("got %q and %v", reply, err)
				}
			}
		})
	})
}

func TestCloseWaitsForAHandlerWhoseCallerHasGivenUp(t *testing.T) {
	testjob.Run(t, 2, func(r *testjob.Rank) {
		var returned atomic.Bool
		e := open(r, handlers{"linger": func(context.Context, int, []byte) ([]byte, error) {
			r.Signal("began")
			r.Await("closed", 0)
			time.Sleep(10 * time.Millisecond)
			returned.Store(true)
			return nil, nil
		}})
		if r.ID == 0 {
			ctx, cancel := context.WithCancel(r.Ctx)
			go func() {
				r.Await("began")
				cancel()
			}()
			r.Fails(errorOf(e.Call(ctx, 1, "linger", nil)), context.Canceled)
		}
		r.Must(e.Close(r.Ctx))
		r.Signal("closed", r.ID)
		if r.ID == 1 && !returned.Load() {
			r.Fatalf("Close returned before the handler")
		}
	})
}

func TestACloseThatGivesUpFailsCallsBothWaysAndHangsNobody(t *testing.T) {
	testjob.Run(t, 2, func(r *testjob.Rank) {
		e := open(r, handlers{"wait": func(ctx context.Context, _ int, _ []byte) ([]byte, error) {
			r.Signal("began", r.ID)
			<-ctx.Done()
			r.Signal("ended", r.ID)
			return nil, nil
		}})
		r.Together(2, func(g int) {
			if g == 0 {
				r.Fails(errorOf(e.Call(r.Ctx, 1-r.ID, "wait", nil)), proc.ErrClosed)
			} else if r.ID == 0 {
				r.Await("began", 0)
				r.Await("began", 1)
				r.Fails(e.Close(testjob.Ended()), context.Canceled)
			}
		})
		r.Await("ended", r.ID)
		if r.ID == 1 {
			for _, size := range []int{0, 1 << 20} {
				time.Sleep(3 * time.Millisecond) // for rank 0 to come to rest
				r.Fails(errorOf(e.Call(r.Ctx, 0, "wait", make([]byte, size))), proc.ErrClosed)
			}
			r.Must(e.Close(r.Ctx))
		}
		r.Meet("over")
	})
}

func TestADeadRankFailsOnlyTheCallsToIt(t *testing.T) {
	const victim = 1
	for _, path := range []testjob.Path{testjob.Shm, testjob.TCP, testjob.Mixed} {
		t.Run(string(path), func(t *testing.T) {
			p := testjob.Config{Path: path}.Spawn(t, 3, func(r *testjob.Rank) {
				var began [3]atomic.Bool
				e := open(r, handlers{"echo": echo, "wait": func(ctx context.Context, from int, _ []byte) ([]byte, error) {
					if !began[from].Swap(true) {
						r.Signal("began", from, "to", r.ID)
					}
					<-ctx.Done()
					r.Signal("ended", from, "to", r.ID)
					return nil, nil
				}}, rpc.WithQueueBytes(1))
				if r.ID == victim {
					r.Fatalf("the call returned %v", errorOf(e.Call(r.Ctx, 0, "wait", nil)))
				}
				r.Together(10, func(int) { // some are held back
					if gone, ok := errors.AsType[*proc.PeerError](errorOf(e.Call(r.Ctx, victim, "wait", nil))); !ok || gone.Rank != victim {
						r.Fatalf("got %v", gone)
					}
				})
				r.Await("ended", victim, "to", 0)
				if r.ID == 2 {
					time.Sleep(20 * time.Millisecond) // rank 0 is in Close by now, and must wait there
				}
				r.Must(errorOf(e.Call(r.Ctx, 2-r.ID, "echo", nil)))
				r.Must(e.Close(r.Ctx))
			}, silent)
			p.Await("began", victim, "to", 0)
			p.Await("began", 0, "to", victim)
			p.Await("began", 2, "to", victim)
			p.Kill(victim)
			p.Wait()
		})
	}
}

func TestClosingTheJobEndsCallsAndHandlers(t *testing.T) {
	testjob.Run(t, 2, func(r *testjob.Rank) {
		e := open(r, handlers{"wait": func(ctx context.Context, _ int, _ []byte) ([]byte, error) {
			r.Signal("began", r.ID)
			<-ctx.Done()
			r.Signal("ended", r.ID)
			return nil, nil
		}})
		r.Together(2, func(g int) {
			if g == 0 {
				r.Fails(errorOf(e.Call(r.Ctx, 1-r.ID, "wait", nil)), []error{proc.ErrClosed, proc.ErrLeft}[r.ID])
			} else if r.ID == 0 {
				r.Await("began", 0)
				r.Await("began", 1)
				r.Must(r.Job.Close(r.Ctx))
			}
		})
		r.Await("ended", r.ID)
	})
}

func TestCloseDrainsACallThatHasOutlivedItsHandler(t *testing.T) {
	testjob.Run(t, 2, func(r *testjob.Rank) {
		detached := make(chan error, 1)
		e := open(r, handlers{
			"detach": func(ctx context.Context, _ int, _ []byte) ([]byte, error) {
				go func() { detached <- errorOf(rpc.FromContext(ctx).Call(context.WithoutCancel(ctx), 0, "slow", nil)) }()
				r.Await("began")
				return nil, nil
			},
			"slow": func(ctx context.Context, _ int, _ []byte) ([]byte, error) {
				r.Signal("began")
				time.Sleep(20 * time.Millisecond)
				return nil, ctx.Err()
			},
		})
		if r.ID == 0 {
			r.Must(errorOf(e.Call(r.Ctx, 1, "detach", nil)))
		}
		r.Must(e.Close(r.Ctx))
		if r.ID == 1 {
			r.Must(<-detached)
		}
	})
}
