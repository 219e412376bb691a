// Package proctest runs the ranks of a job inside a test's own process, as
// goroutines, over the same rings and sockets that separate processes use. The
// race detector and the debugger thus see every rank at once. The detector watches
// only Go's own memory, so it misses races on memory that weft maps, such as that of
// rdma.Alloc and of allocated windows.
//
// [Run] and [Start] put every rank on one host. A [Cluster] places them on several, gives
// each its own options, and breaks the links between them.
//
// Ranks need real time. Inside [testing/synctest.Test], starting a job fails the test.
package proctest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/weft/weft/internal/base/clock"
	"github.com/weft/weft/internal/bootstrap"
	"github.com/weft/weft/internal/bootstrap/settings"
	"github.com/weft/weft/internal/pt2pt"
	"github.com/weft/weft/proc"
)

// reportTime is kept from the test's own deadline, so that a job which hangs
// fails with what each rank was waiting for, and not with a dump of goroutines.
const reportTime = 5 * time.Second

// Run runs fn as n ranks, and returns when all have. A rank whose function
// returns nil leaves the job. One whose function fails or panics dies, as it
// would under [proc.Main], and fails the test.
func Run(t testing.TB, n int, fn func(ctx context.Context, world *proc.Comm) error, opts ...proc.Option) {
	t.Helper()
	run(t, Start(t, n, opts...), fn)
}

func run(t testing.TB, jobs []*proc.Job, fn func(ctx context.Context, world *proc.Comm) error) {
	t.Helper()
	ctx, cancel := testContext(t)
	defer cancel()
	failures := make(chan error, len(jobs)) // in the order they happen, so the cause comes first
	var ranks sync.WaitGroup
	for rank, job := range jobs {
		ranks.Go(func() {
			err := errors.New("it ended its goroutine, as t.FailNow and t.Skip do")
			defer func() {
				if p := recover(); p != nil {
					err = fmt.Errorf("panic: %v\n%s", p, debug.Stack())
				}
				if err != nil && !t.Skipped() {
					failures <- fmt.Errorf("rank %d: %w", rank, err)
				}
				kill(job)
			}()
			if err = fn(ctx, job.World()); err == nil {
				err = job.Close(ctx)
			}
		})
	}
	ranks.Wait()
	close(failures)
	for err := range failures {
		t.Error(err)
	}
}

// Start joins n ranks and returns their jobs, in rank order, so that a test can
// drive each itself. Closing a job makes that rank leave; closing it with a
// context that has ended makes it die. Jobs still open are ended with the test.
func Start(t testing.TB, n int, opts ...proc.Option) []*proc.Job {
	t.Helper()
	checkSize(t, n)
	return start(t, n, func(int) []proc.Option { return opts })
}

func checkSize(t testing.TB, n int) {
	t.Helper()
	if n < 1 || n > settings.MaxRanks {
		t.Fatalf("proctest: a job has from 1 to %d ranks, not %d", settings.MaxRanks, n)
	}
}

func start(t testing.TB, n int, optionsOf func(rank int) []proc.Option) []*proc.Job {
	t.Helper()
	if clock.Faked() {
		t.Fatal("proctest: a job cannot run inside synctest.Test: its ranks wait on real sockets, which keeps " +
			"the bubble's clock from advancing. Start it outside the bubble, in real time, and shorten its " +
			"waits with contexts and proc.WithPeerTimeout")
	}
	secret := rand.Text()
	server, err := bootstrap.Serve(bootstrap.ServerConfig{Address: "127.0.0.1:0", Size: n, Secret: []byte(secret)})
	if err != nil {
		t.Fatalf("proctest: %v", err)
	}
	defer server.Close()
	ctx, cancel := testContext(t)
	defer cancel()

	jobs, errs := make([]*proc.Job, n), make([]error, n)
	var ranks sync.WaitGroup
	for rank := range n {
		place := []proc.Option{proc.WithRank(rank), proc.WithSize(n), proc.WithRoot(server.Addr()), proc.WithSecret(secret), served}
		ranks.Go(func() {
			jobs[rank], errs[rank] = proc.Init(ctx, append(place, optionsOf(rank)...)...)
			if errs[rank] != nil {
				server.Exited(rank, errs[rank])
			}
		})
	}
	ranks.Wait()
	started := slices.Clone(jobs) // the test may change its own
	t.Cleanup(func() { killAll(started) })
	if err := errors.Join(errs...); err != nil {
		t.Fatalf("proctest: %v", err)
	}
	return jobs
}

func served(g *settings.Given) { g.Vars[settings.EnvServed] = "1" }

func killAll(jobs []*proc.Job) {
	jobs = slices.DeleteFunc(jobs, func(job *proc.Job) bool { return job == nil })
	for _, job := range jobs {
		(*pt2pt.Comm)(job.World()).Endpoint().Engine.ExpectDeaths()
	}
	for _, job := range slices.Backward(jobs) {
		kill(job)
	}
}

// kill makes a rank die, unless it has gone already.
func kill(job *proc.Job) {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	_ = job.Close(ctx) // returns only that ending
}

func testContext(t testing.TB) (context.Context, context.CancelFunc) {
	if timed, ok := t.(interface{ Deadline() (time.Time, bool) }); ok {
		if deadline, ok := timed.Deadline(); ok && time.Until(deadline) > 2*reportTime {
			return context.WithDeadline(t.Context(), deadline.Add(-reportTime))
		}
	}
	return context.WithCancel(t.Context())
}
