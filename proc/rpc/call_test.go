package rpc_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/rpc"
)

func TestEveryGoroutineGetsItsOwnReplyFromEveryRank(t *testing.T) {
	sizes := []int{0, 1, 128, 128, 128, 5000, 64<<10 + 1, 600 << 10}
	testjob.Run(t, 3, func(r *testjob.Rank) {
		e := open(r, handlers{"sign": func(_ context.Context, from int, request []byte) ([]byte, error) {
			return append(request, byte(from), byte(r.ID)), nil
		}})
		r.Together(8, func(g int) {
			for i := range 2 * r.Size {
				to, request := (g+i)%r.Size, pattern(r.ID<<16|g<<8|i, sizes[(g+i*3)%len(sizes)])
				reply, err := e.Call(r.Ctx, to, "sign", request)
				r.Must(err)
				if !bytes.Equal(reply, append(request, byte(r.ID), byte(to))) {
					r.Fatalf("a call of %d bytes to rank %d got a wrong reply of %d", len(request), to, len(reply))
				}
			}
		})
		r.Must(e.Close(r.Ctx))
	})
}

func TestRanksAreThoseOfTheCommunicatorAndEndpointsAreApart(t *testing.T) {
	testjob.Config{Path: testjob.Mixed}.Run(t, 3, func(r *testjob.Rank) {
		reversed, err := r.World.Split(r.Ctx, 0, -r.ID)
		r.Must(err)
		var endpoints []*rpc.Endpoint
		for i, c := range []*proc.Comm{r.World, reversed} {
			e, err := rpc.Open(r.Ctx, c, handlers{"who": func(_ context.Context, from int, _ []byte) ([]byte, error) {
				return []byte{byte(i), byte(from), byte(r.ID)}, nil
			}})
			r.Must(err)
			endpoints = append(endpoints, e)
		}
		r.Must(reversed.Free())
		for i, want := range [][]byte{{0, byte(r.ID), 0}, {1, byte(2 - r.ID), 2}} {
			if got, err := endpoints[i].Call(r.Ctx, 0, "who", nil); err != nil || !bytes.Equal(got, want) {
				r.Fatalf("got %v and %v, want %v", got, err, want)
			}
			r.Must(endpoints[i].Close(r.Ctx))
		}
	})
}

type nilError struct{ text string }

func (e *nilError) Error() string { return e.text }

func TestAHandlersFailureReachesItsCaller(t *testing.T) {
	fails := func(fn func() error) rpc.Handler {
		return func(context.Context, int, []byte) ([]byte, error) { return []byte("unused"), fn() }
	}
	cases := []struct {
		method, text string
		handler      rpc.Handler
		panicked     bool
		matches      error
	}{
		{"error", "no such key", fails(func() error { return errors.New("no such key") }), false, nil},
		{"empty", "", fails(func() error { return errors.New("") }), false, nil},
		{"long", strings.Repeat("x", 64<<10), fails(func() error { return errors.New(strings.Repeat("x", 1<<20)) }), false, nil},
		{"deadline", "disk: context deadline exceeded", fails(func() error { return fmt.Errorf("disk: %w", context.DeadlineExceeded) }), false, context.DeadlineExceeded},
		{"panic", "out of cheese", fails(func() error { panic("out of cheese") }), true, nil},
		{"exit", "it called runtime.Goexit", fails(func() error { runtime.Goexit(); return nil }), true, nil},
		{"nil", "runtime error: invalid memory address or nil pointer dereference", fails(func() error { return (*nilError)(nil) }), true, nil},
	}
	testjob.Run(t, 2, func(r *testjob.Rank) {
		all := handlers{"echo": echo}
		for _, c := range cases {
			all[c.method] = c.handler
		}
		e := open(r, all, rpc.WithMaxHandlers(1))
		for _, c := range cases {
			reply, err := e.Call(r.Ctx, 1, c.method, nil)
			got, ok := errors.AsType[*rpc.HandlerError](err)
			if reply != nil || !ok || got.Text != c.text || got.Panicked != c.panicked || !errors.Is(got.Unwrap(), c.matches) {
				r.Fatalf("%s gave %q and %.200v", c.method, reply, err)
			}
		}
		for _, size := range []int{0, 1 << 20} {
			err := errorOf(e.Call(r.Ctx, 1, "ehco", make([]byte, size)))
			if want := fmt.Sprintf(`weft: rank %d: Call of "ehco" on rank 1: unknown method`, r.ID); !errors.Is(err, rpc.ErrMethod) || err.Error() != want {
				r.Fatalf("got %v, want %s", err, want)
			}
		}
		r.Must(errorOf(e.Call(r.Ctx, 1, "echo", nil)))
		r.Must(e.Close(r.Ctx))
	}, silent)
}

func TestMisuseIsRefused(t *testing.T) {
	testjob.Config{Path: testjob.Shm}.Run(t, 2, func(r *testjob.Rank) {
		r.Fails(errorOf(rpc.Open(r.Ctx, nil, nil)), proc.ErrClosed)
		r.Fails(errorOf(rpc.Open(r.Ctx, r.World, handlers{"a": []rpc.Handler{echo, nil}[r.ID]})), proc.ErrOp)
		r.Fails(errorOf(rpc.Open(r.Ctx, r.World, nil, rpc.WithMaxHandlers(r.ID))), []error{proc.ErrCount, proc.ErrOp}[r.ID])

		var none *rpc.Endpoint
		r.Fails(errorOf(none.Call(r.Ctx, 0, "echo", nil)), proc.ErrClosed)
		r.Fails(none.Close(r.Ctx), proc.ErrClosed)

		tooLong := make([]byte, rpc.MaxBytes+1)
		e := open(r, handlers{
			"long": func(context.Context, int, []byte) ([]byte, error) { return tooLong, nil },
			"close": func(ctx context.Context, _ int, _ []byte) ([]byte, error) {
				return nil, rpc.FromContext(ctx).Close(ctx)
			},
		})
		for _, rank := range []int{-1, 2, proc.AnySource, proc.Null} {
			r.Fails(errorOf(e.Call(r.Ctx, rank, "long", nil)), proc.ErrRank)
		}
		r.Fails(errorOf(e.Call(r.Ctx, 0, "none", tooLong)), proc.ErrCount)
		r.Fails(errorOf(e.Call(r.Ctx, 0, "long", nil)), proc.ErrCount)
		r.Fails(errorOf(e.Call(testjob.Ended(), 0, "long", nil)), context.Canceled)
		if err := errorOf(e.Call(r.Ctx, 0, "close", nil)); !strings.Contains(fmt.Sprint(err), "cannot close its own endpoint") {
			r.Fatalf("closing from a handler gave %v", err)
		}
		r.Must(e.Close(r.Ctx))
		r.Fails(e.Close(r.Ctx), proc.ErrClosed)
		r.Fails(errorOf(e.Call(r.Ctx, 0, "long", nil)), proc.ErrClosed)
	})
}

func TestDeadlinesAndCancellationReachTheHandler(t *testing.T) {
	type key struct{}
	testjob.Run(t, 2, func(r *testjob.Rank) {
		e, err := rpc.Open(context.WithValue(r.Ctx, key{}, "inherited"), r.World, handlers{
			"wait": func(ctx context.Context, _ int, name []byte) ([]byte, error) {
				derived, cancel := context.WithCancel(ctx)
				defer cancel()
				r.Signal("waits", string(name))
				<-derived.Done()
				r.Signal("ended", string(name), ctx.Err(), derived.Err())
				return []byte("late"), nil
			},
			"tell": func(ctx context.Context, _ int, _ []byte) ([]byte, error) {
				deadline, has := ctx.Deadline()
				return fmt.Append(nil, ctx.Value(key{}), has, has && time.Until(deadline).Round(time.Hour) == 5*time.Hour), nil
			},
		})
		r.Must(err)
		for i, cause := range []error{context.Canceled, context.DeadlineExceeded} {
			ctx, name := ending{r.Ctx, make(chan struct{}), cause}, fmt.Sprint(r.ID, "-", i)
			go func() {
				r.Await("waits", name)
				close(ctx.done)
			}()
			r.Fails(errorOf(e.Call(ctx, 1, "wait", []byte(name))), cause)
			r.Await("ended", name, cause, cause)
		}

		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Hour)
		defer cancel()
		for ctx, want := range map[context.Context]string{ctx: "inheritedtrue true", context.Background(): "inheritedfalse false"} {
			if got, err := e.Call(ctx, 1, "tell", nil); string(got) != want {
				r.Fatalf("got %q and %v, want %q", got, err, want)
			}
		}
		r.Must(e.Close(r.Ctx))
	})
}

// An ending context gives its cause once the test has closed its channel.
type ending struct {
	context.Context
	done  chan struct{}
	cause error
}

func (e ending) Done() <-chan struct{} { return e.done }

func (e ending) Err() error {
	select {
	case <-e.done:
		return e.cause
	default:
		return nil
	}
}

func TestCallsThatGiveUpAtAnyMomentLeaveNothingStuck(t *testing.T) {
	sizes := []int{16, 128 << 10, 700 << 10}
	testjob.Run(t, 2, func(r *testjob.Rank) {
		e := open(r, handlers{"echo": echo}, rpc.WithMaxHandlers(4), rpc.WithQueueBytes(2<<20))
		r.Together(16, func(g int) {
			random := rand.New(rand.NewPCG(uint64(r.ID), uint64(g)))
			original := pattern(g, sizes[g%len(sizes)])
			for range 12 {
				request := slices.Clone(original)
				ctx, cancel := context.WithTimeout(r.Ctx, time.Microsecond<<random.IntN(15))
				reply, err := e.Call(ctx, random.IntN(2), "echo", request)
				cancel()
				clear(request) // the race detector sees any later reading
				if err == nil && !bytes.Equal(reply, original) || err != nil && !errors.Is(err, context.DeadlineExceeded) {
					r.Fatalf("got %d bytes and %v", len(reply), err)
				}
			}
			r.Must(errorOf(e.Call(r.Ctx, 1-r.ID, "echo", original)))
		})
		r.Must(e.Close(r.Ctx))
	})
}

func TestLateRepliesHoldNoHandlersPlace(t *testing.T) {
	const callers = 16
	testjob.Run(t, 2, func(r *testjob.Rank) {
		e := open(r, handlers{"echo": echo, "late": func(ctx context.Context, _ int, request []byte) ([]byte, error) {
			r.Signal("began", request[0])
			<-ctx.Done()
			return make([]byte, 128<<10), nil
		}}, rpc.WithMaxHandlers(callers))
		if r.ID == 0 {
			ctx, cancel := context.WithCancel(r.Ctx)
			r.Together(callers+1, func(g int) {
				if g < callers {
					r.Fails(errorOf(e.Call(ctx, 1, "late", []byte{byte(g)})), context.Canceled)
					return
				}
				for i := range callers {
					r.Await("began", i)
				}
				cancel()
			})
			if reply, err := e.Call(r.Ctx, 1, "echo", []byte("fresh")); string(reply) != "fresh" {
				r.Fatalf("got %d bytes and %v", len(reply), err)
			}
		}
		r.Must(e.Close(r.Ctx))
	})
}

func TestAHangReportNamesTheCallAndNoIdleWorker(t *testing.T) {
	testjob.Config{Path: testjob.Shm}.Run(t, 2, func(r *testjob.Rank) {
		e := open(r, handlers{"echo": echo, "stuck": func(context.Context, int, []byte) ([]byte, error) {
			r.Signal("stuck")
			r.Await("reported")
			return nil, nil
		}})
		r.Must(errorOf(e.Call(r.Ctx, 0, "echo", nil)))
		r.Meet("idle")
		if r.ID == 0 {
			r.Together(2, func(g int) {
				if g == 0 {
					r.Must(errorOf(e.Call(r.Ctx, 1, "stuck", nil)))
					return
				}
				r.Await("stuck")
				report := r.Job.Report()
				for ; !strings.Contains(report, "has waited") && r.Ctx.Err() == nil; report = r.Job.Report() {
					time.Sleep(time.Millisecond)
				}
				if strings.Count(report, "has waited") != 1 || !strings.Contains(report, `a call of "stuck" on rank 1`) || !strings.Contains(report, "call_test.go:") {
					r.Fatalf("the report is\n%s", report)
				}
				r.Signal("reported")
			})
		}
		r.Must(e.Close(r.Ctx))
	})
}
