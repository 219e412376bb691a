package proc_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/proc"
)

func execMain(t *testing.T, n int, fn func(context.Context, *proc.Comm) error, opts ...proc.Option) *testjob.Processes {
	t.Helper()
	return testjob.Exec(t, n, func() { proc.Main(fn, opts...) })
}

// exits checks a rank's exit status, and that it printed the words.
func exits(t *testing.T, job *testjob.Processes, rank, status int, words ...string) {
	t.Helper()
	state, output := job.Exit(rank)
	if state.ExitCode() != status {
		t.Errorf("rank %d ended with %v, want status %d", rank, state, status)
	}
	for _, word := range words {
		if !strings.Contains(output, word) {
			t.Errorf("rank %d did not print %q", rank, word)
		}
	}
}

func TestMainLeavesQuietlyWhenItsFunctionSucceeds(t *testing.T) {
	job := execMain(t, 2, func(ctx context.Context, w *proc.Comm) error {
		if w.Rank() == 0 {
			return proc.Send(ctx, w, 1, 0, []int{1})
		}
		if _, err := w.Probe(ctx, 0, 1); !errors.Is(err, proc.ErrLeft) {
			return fmt.Errorf("want ErrLeft, got: %w", err)
		}
		return errOf(proc.Recv(ctx, w, 0, 0, make([]int, 1)))
	})
	for rank := range 2 {
		if state, output := job.Exit(rank); !state.Success() || output != "" {
			t.Errorf("rank %d ended with %v, or was not quiet", rank, state)
		}
	}
}

func TestMainDiesWhenItsFunctionFails(t *testing.T) {
	for name, failure := range map[string]struct {
		fail   func() error
		status int
		words  []string
	}{
		"error": {func() error { return errors.New("out of cheese") }, 1, []string{"rank 1", "out of cheese"}},
		"panic": {func() error { panic("out of cheese") }, 2, []string{"out of cheese"}},
		"exit":  {func() error { os.Exit(0); return nil }, 0, nil},
	} {
		t.Run(name, func(t *testing.T) {
			job := execMain(t, 2, func(ctx context.Context, w *proc.Comm) error {
				if w.Rank() == 1 {
					return errors.Join(errOf(w.Probe(ctx, 0, 0)), failure.fail())
				}
				err := proc.Ssend[byte](ctx, w, 1, 0, nil)
				if _, ok := errors.AsType[*proc.PeerError](err); !ok || errors.Is(err, proc.ErrLeft) {
					return fmt.Errorf("want a death, got: %w", err)
				}
				time.Sleep(moment)
				return ctx.Err() // a peer's death does not end ctx
			})
			exits(t, job, 1, failure.status, failure.words...)
			exits(t, job, 0, 0)
		})
	}
}

func TestMainReportsABadSetting(t *testing.T) {
	job := execMain(t, 1, func(context.Context, *proc.Comm) error { return nil }, proc.WithTransport("pigeon"))
	exits(t, job, 0, 1, "WEFT_TRANSPORT", "pigeon")
}

func TestSignalEndsMainsContextAndASecondKills(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows cannot send these signals")
	}
	for _, signal := range []os.Signal{os.Interrupt, syscall.SIGTERM} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Run("once", func(t *testing.T) {
				job := execMain(t, 1, func(ctx context.Context, w *proc.Comm) error {
					return errors.Join(testjob.Signal("running"), errOf(w.Probe(ctx, 0, 0)))
				})
				job.Await("running")
				must(t, job.Process(0).Signal(signal))
				exits(t, job, 0, 1, "rank 0")
			})
			t.Run("twice", func(t *testing.T) {
				job := execMain(t, 1, func(ctx context.Context, _ *proc.Comm) error {
					self, err := os.FindProcess(os.Getpid())
					if err = errors.Join(err, testjob.Signal("running")); err != nil {
						return err
					}
					<-ctx.Done()
					err = self.Signal(signal) // as early as a second one can count
					time.Sleep(promptly)
					return err
				})
				job.Await("running")
				must(t, job.Process(0).Signal(signal))
				if state, output := job.Exit(0); state.Success() || output != "" {
					t.Error("the rank outlived a second signal")
				}
			})
		})
	}
}
