package proctest_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/proctest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A recorder keeps the failures that would otherwise fail the real test.
type recorder struct {
	testing.TB
	mu       sync.Mutex
	failures []string
}

func (r *recorder) Error(args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.failures = append(r.failures, fmt.Sprint(args...))
}

func (r *recorder) Errorf(format string, args ...any) { r.Error(fmt.Sprintf(format, args...)) }
func (r *recorder) Fatalf(format string, args ...any) { r.Fatal(fmt.Sprintf(format, args...)) }

func (r *recorder) Fatal(args ...any) {
	r.Error(args...)
	runtime.Goexit()
}

// failsWith checks that fn fails its test, in words that hold those given.
func failsWith(t *testing.T, fn func(testing.TB), words ...string) {
	t.Helper()
	r := &recorder{TB: t}
	var running sync.WaitGroup
	running.Go(func() { fn(r) })
	running.Wait()
	for _, word := range words {
		if !strings.Contains(strings.Join(r.failures, "\n"), word) {
			t.Errorf("the failures %q do not mention %q", r.failures, word)
		}
	}
}

func bounded(ctx context.Context, t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	t.Cleanup(cancel)
	return ctx
}

func TestRunCallsTheFunctionOnceForEachRank(t *testing.T) {
	for _, n := range []int{1, 2, 7} {
		calls := make([]atomic.Int32, n)
		proctest.Run(t, n, func(ctx context.Context, w *proc.Comm) error {
			calls[w.Rank()].Add(1)
			if w.Size() != n {
				return fmt.Errorf("size %d, want %d", w.Size(), n)
			}
			_, err := proc.Sendrecv[byte](bounded(ctx, t), w, (w.Rank()+1)%n, 0, nil, (w.Rank()+n-1)%n, 0, nil)
			return err
		})
		for rank := range calls {
			if got := calls[rank].Load(); got != 1 {
				t.Errorf("rank %d of %d ran %d times", rank, n, got)
			}
		}
	}
}

func TestRankThatReturnsHasLeft(t *testing.T) {
	proctest.Run(t, 2, func(ctx context.Context, w *proc.Comm) error {
		if w.Rank() == 0 {
			if _, err := w.Probe(bounded(ctx, t), 1, 0); !errors.Is(err, proc.ErrLeft) {
				t.Errorf("got %v, want ErrLeft", err)
			}
		}
		return nil
	})
}

func TestRankThatFailsHasDiedAndFailsTheTest(t *testing.T) {
	for name, fail := range map[string]func(testing.TB) error{
		"by an error": func(testing.TB) error { return errors.New("out of cheese") },
		"by Fatal":    func(tb testing.TB) error { tb.Fatal("out of cheese"); return nil },
	} {
		t.Run(name, func(t *testing.T) {
			failsWith(t, func(tb testing.TB) {
				proctest.Run(tb, 2, func(ctx context.Context, w *proc.Comm) error {
					if w.Rank() == 1 {
						return fail(tb)
					}
					_, err := w.Probe(bounded(ctx, t), 1, 0)
					if peer, ok := errors.AsType[*proc.PeerError](err); !ok || peer.Rank != 1 || errors.Is(err, proc.ErrLeft) {
						t.Errorf("got %v, want the death of rank 1", err)
					}
					return nil
				})
			}, "out of cheese")
		})
	}
}

func TestFailureNamesItsRank(t *testing.T) {
	failsWith(t, func(tb testing.TB) {
		proctest.Run(tb, 3, func(_ context.Context, w *proc.Comm) error {
			return map[int]error{2: errors.New("out of cheese")}[w.Rank()]
		})
	}, "rank 2")
}

func TestJobThatCannotStartFailsTheTest(t *testing.T) {
	failsWith(t, func(tb testing.TB) { proctest.Start(tb, 2, proc.WithTransport("pigeon")) }, "WEFT_TRANSPORT")
	failsWith(t, func(tb testing.TB) { proctest.Start(tb, 0) }, "0")
}

func TestStartGivesJobsInRankOrderAndClosesThem(t *testing.T) {
	var jobs []*proc.Job
	t.Run("job", func(t *testing.T) {
		jobs = proctest.Start(t, 3, proc.WithTransport("tcp"))
		for rank, job := range jobs {
			if w := job.World(); w.Rank() != rank || w.Size() != 3 || w.Transport((rank+1)%3) != "tcp" {
				t.Errorf("job %d is rank %d of %d, over %s", rank, w.Rank(), w.Size(), w.Transport((rank+1)%3))
			}
		}
		if err := jobs[1].Close(bounded(t.Context(), t)); err != nil {
			t.Error(err)
		}
	})
	for rank, job := range jobs {
		if _, _, err := job.World().Iprobe(rank, 0); !errors.Is(err, proc.ErrClosed) {
			t.Errorf("after its test rank %d gave %v, want ErrClosed", rank, err)
		}
	}
}

func TestRanksIgnoreTheJobThatTheTestItselfRunsIn(t *testing.T) {
	t.Setenv("WEFT_RANK", "5")
	t.Setenv("WEFT_SIZE", "9")
	t.Setenv("WEFT_SECRET_FILE", "absent")
	if jobs := proctest.Start(t, 2); jobs[1].World().Rank() != 1 {
		t.Errorf("the second job is rank %d", jobs[1].World().Rank())
	}
}

func TestSynctestBubbleIsRefusedWithTheRemedy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		failsWith(t, func(tb testing.TB) { proctest.Start(tb, 2) }, "synctest.Test", "real time")
		failsWith(t, func(tb testing.TB) { proctest.Run(tb, 1, nil) }, "synctest.Test", "real time")
	})
}
