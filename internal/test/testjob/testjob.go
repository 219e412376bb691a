// Package testjob runs one test function as the ranks of a job, over every
// path and on both sides of every size threshold, inside the test's process
// and across real ones.
//
// Every job has a deadline, so that a hang fails under its test's name.
package testjob

import (
	"context"
	"os"
	"runtime"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/weft/weft/internal/base/race"
	"github.com/weft/weft/internal/bootstrap/settings"
	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/proctest"
)

const (
	defaultTimeout = time.Minute
	// grace is how long ranks get to return after their context has ended.
	grace = 10 * time.Second
)

// A Path says how the ranks of a job reach each other.
type Path string

// The paths. Mixed puts the lower half of the ranks on one pretended host and
// the rest on another; the lower half gets the odd rank out.
const (
	Shm   Path = "shm"
	TCP   Path = "tcp"
	Mixed Path = "mixed"
)

// A Config is one way to run a job.
type Config struct {
	Path    Path
	Shrunk  bool          // thresholds so low that small messages reach every protocol
	Timeout time.Duration // for the whole job; zero means a minute
}

// Configs returns every path, with default and with shrunk thresholds.
func Configs() []Config {
	var all []Config
	for _, path := range []Path{Shm, TCP, Mixed} {
		all = append(all, Config{Path: path}, Config{Path: path, Shrunk: true})
	}
	return all
}

// chosen returns Configs, or under -short two that between them have each path and each kind of threshold.
func chosen() []Config {
	if testing.Short() {
		return []Config{{Path: Shm}, {Path: Mixed, Shrunk: true}}
	}
	return Configs()
}

// String returns the name of c's subtest.
func (c Config) String() string {
	if c.Shrunk {
		return string(c.Path) + "-shrunk"
	}
	return string(c.Path)
}

// Limits returns the thresholds of c's jobs.
func (c Config) Limits() settings.Limits {
	if c.Shrunk {
		return settings.Limits{EagerBytes: 128, Blocks: 4, BlockBytes: 4096, RingBytes: 4096, FragmentBytes: 256, CollectiveBytes: 64, NeverOversubscribed: true}
	}
	return settings.Defaults(nil).Limits
}

// Options returns the options that select c, followed by more.
func (c Config) Options(more ...proc.Option) []proc.Option {
	opts := []proc.Option{func(g *settings.Given) { g.Limits = c.Limits() }}
	if c.Path == Mixed {
		opts = append(opts, proc.WithTransport(settings.Auto), twoHosts)
	} else {
		opts = append(opts, proc.WithTransport(string(c.Path)))
	}
	return append(opts, more...)
}

// twoHosts must follow the options that give the rank and the size.
func twoHosts(g *settings.Given) {
	size, _ := strconv.Atoi(g.Vars[settings.EnvSize])
	g.Vars[settings.EnvHost] = "host" + strconv.Itoa(2*rankOf(g)/max(size, 1))
}

func (c Config) timeout() time.Duration {
	if c.Timeout == 0 {
		return defaultTimeout
	}
	return c.Timeout
}

// Each runs fn as a subtest for each of [Configs], or under -short for two of them.
func Each(t *testing.T, fn func(t *testing.T, c Config)) {
	t.Helper()
	for _, c := range chosen() {
		t.Run(c.String(), func(t *testing.T) { fn(t, c) })
	}
}

// Long reports whether WEFT_TEST_LONG=1 asks for the tests that are too slow
// for every run.
func Long() bool { return os.Getenv("WEFT_TEST_LONG") == "1" }

// Run runs fn as n ranks under each of [Configs] inside this process, and over
// each path across real ones. So the ranks must share no variable, and the rest
// of the test must be fit to run again in each process: see [Exec].
func Run(t *testing.T, n int, fn func(r *Rank), opts ...proc.Option) {
	t.Helper()
	// Processes are slow to start, so their jobs are fewer and run alongside.
	var processes sync.WaitGroup
	defer processes.Wait()
	processes.Go(func() {
		t.Run("processes", func(t *testing.T) {
			for _, c := range chosen() {
				if c.worthProcesses() {
					t.Run(c.String(), func(t *testing.T) { c.Spawn(t, n, fn, opts...).Wait() })
				}
			}
		})
	})
	for _, c := range chosen() {
		if n > 2 || c.Path != Mixed || testing.Short() { // two ranks on two hosts only repeat TCP
			t.Run(c.String(), func(t *testing.T) { c.Run(t, n, fn, opts...) })
		}
	}
}

// worthProcesses picks one Config for each path. The race detector makes
// processes slower still, and sees less of them, so it gets only the mixed job.
func (c Config) worthProcesses() bool {
	switch {
	case Long():
		return true
	case c.Path == Mixed:
		return c.Shrunk
	}
	return !c.Shrunk && !race.Enabled
}

// Run runs fn as n ranks inside this process. Each rank leaves when fn returns.
func (c Config) Run(t *testing.T, n int, fn func(r *Rank), opts ...proc.Option) {
	t.Helper()
	jobs := proctest.Start(t, n, c.Options(opts...)...)
	ctx, cancel := context.WithTimeout(context.Background(), c.timeout())
	defer cancel()
	Drive(ctx, t, c, jobs, func(r *Rank) { r.run(fn) })
}

// Drive runs fn for each of the jobs that [Config.Start] has returned. The ranks do not leave by themselves.
func Drive(ctx context.Context, t *testing.T, c Config, jobs []*proc.Job, fn func(r *Rank)) {
	t.Helper()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	events := newEvents(t)
	report := func(failure string) {
		t.Error(failure)
		cancel()
	}

	var ranks sync.WaitGroup
	for _, job := range jobs {
		ranks.Go(func() { fn(newRank(ctx, job, c, events, report)) })
	}
	done := make(chan struct{})
	go func() {
		ranks.Wait()
		close(done)
	}()
	select {
	case <-done:
	case <-ctx.Done():
	}
	select {
	case <-done:
	case <-time.After(grace):
		t.Fatalf("ranks still run %v after their context ended:\n%s", grace, stacks())
	}
}

// Start starts n ranks inside this process, for a test that drives them all
// from its own goroutine. The context ends at the job's deadline.
func (c Config) Start(t *testing.T, n int, opts ...proc.Option) (context.Context, []*proc.Job) {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), c.timeout())
	t.Cleanup(cancel)
	return ctx, proctest.Start(t, n, c.Options(opts...)...)
}

// Ended returns a context that has ended. Closing a job with it makes that
// rank die.
func Ended() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}

func stacks() []byte {
	buf := make([]byte, 1<<20)
	return buf[:runtime.Stack(buf, true)]
}
