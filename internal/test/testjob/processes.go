package testjob

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weft/weft/internal/bootstrap"
	"github.com/weft/weft/internal/bootstrap/settings"
	"github.com/weft/weft/proc"
)

// What a test tells the copies of its binary that it starts.
const (
	envTest   = "WEFT_TEST_NAME"
	envEvents = "WEFT_TEST_EVENTS"
)

// Processes is a job whose ranks are copies of the test binary. Its methods
// belong to the test's goroutine. Ranks that outlive the test are killed.
type Processes struct {
	t      *testing.T
	ctx    context.Context
	events events
	ranks  []*process
}

type process struct {
	cmd    *exec.Cmd
	output bytes.Buffer  // complete once exited is closed
	exited chan struct{} // closed when cmd has been waited for
	judged bool          // the test has taken over judging how it ends
}

// Spawn starts fn as n ranks, each in a process of its own, as [Exec] does.
// Each rank leaves when fn returns, and its process exits at once.
func (c Config) Spawn(t *testing.T, n int, fn func(r *Rank), opts ...proc.Option) *Processes {
	t.Helper()
	return start(t, n, c.timeout(), func() {
		ctx, cancel := context.WithTimeout(context.Background(), c.timeout())
		defer cancel()
		report := func(failure string) {
			fmt.Fprintln(os.Stderr, failure)
			os.Exit(1)
		}
		rank, _ := strconv.Atoi(os.Getenv(settings.EnvRank))
		place := []proc.Option{proc.WithRank(rank), proc.WithSize(n)}
		job, err := proc.Init(ctx, append(place, c.Options(opts...)...)...)
		if err != nil {
			report(err.Error())
		}
		newRank(ctx, job, c, events(os.Getenv(envEvents)), report).run(fn)
	})
}

// Exec starts n copies of the test binary, with the environment of one job.
// Each runs the calling test from its start, and on reaching this call runs
// main and exits. So a test or subtest starts at most one such job, and what it
// does before must be harmless to repeat.
func Exec(t *testing.T, n int, main func()) *Processes {
	t.Helper()
	return start(t, n, defaultTimeout, main)
}

// Signal is [Rank.Signal] for the function given to [Exec].
func Signal(event ...any) error { return events(os.Getenv(envEvents)).signal(event) }

// SpawnedBy returns the name of the test of which this process is a rank, or "" if it is none.
func SpawnedBy() string { return os.Getenv(envTest) }

func start(t *testing.T, n int, timeout time.Duration, main func()) *Processes {
	t.Helper()
	switch SpawnedBy() {
	case "":
	case t.Name():
		// The timer also ends a rank whose test is no longer there to kill it.
		time.AfterFunc(timeout+grace, func() {
			fmt.Fprintf(os.Stderr, "still running after the job's deadline:\n%s", stacks())
			os.Exit(1)
		})
		main()
		os.Exit(0)
	default:
		t.Fatalf("a rank of %s reached another job first", SpawnedBy())
	}

	binary, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	secret := rand.Text()
	root, err := bootstrap.Serve(bootstrap.ServerConfig{Address: "127.0.0.1:0", Size: n, Secret: []byte(secret)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = root.Close() })

	ctx, cancel := context.WithTimeout(context.Background(), timeout+2*grace)
	p := &Processes{t: t, ctx: ctx, events: newEvents(t)}
	t.Cleanup(func() {
		cancel()
		p.showOutput()
	})
	for rank := range n {
		cmd := exec.CommandContext(ctx, binary, "-test.run="+only(t.Name()))
		cmd.Env = append(os.Environ(),
			envTest+"="+t.Name(),
			envEvents+"="+string(p.events),
			settings.EnvRank+"="+strconv.Itoa(rank),
			settings.EnvSize+"="+strconv.Itoa(n),
			settings.EnvRoot+"="+root.Addr(),
			settings.EnvServed+"=1",
			settings.EnvSecret+"="+secret,
			// By default the race detector sleeps for a second at exit.
			"GORACE=halt_on_error=1 atexit_sleep_ms=0",
		)
		p.launch(cmd)
	}
	return p
}

// only returns the pattern that selects one test or subtest.
func only(name string) string {
	levels := strings.Split(name, "/")
	for i, level := range levels {
		levels[i] = "^" + regexp.QuoteMeta(level) + "$"
	}
	return strings.Join(levels, "/")
}

func (p *Processes) launch(cmd *exec.Cmd) {
	p.t.Helper()
	r := &process{cmd: cmd, exited: make(chan struct{})}
	cmd.Stdout, cmd.Stderr = &r.output, &r.output
	if err := cmd.Start(); err != nil {
		p.t.Fatal(err)
	}
	p.ranks = append(p.ranks, r)
	go func() {
		_ = cmd.Wait() // the outcome is in cmd.ProcessState
		close(r.exited)
	}()
}

func (p *Processes) showOutput() {
	for rank, r := range p.ranks {
		<-r.exited
		if p.t.Failed() {
			p.t.Logf("rank %d: %v\n%s", rank, r.cmd.ProcessState, &r.output)
		}
	}
}

// Process returns the process of a rank.
func (p *Processes) Process(rank int) *os.Process { return p.ranks[rank].cmd.Process }

// Kill kills a rank and waits until it is gone.
func (p *Processes) Kill(rank int) {
	p.t.Helper()
	if err := p.Process(rank).Kill(); err != nil {
		p.t.Fatalf("killing rank %d: %v", rank, err)
	}
	p.Exit(rank)
}

// Exit waits for a rank to end, and returns how it did and what it printed.
// [Processes.Wait] no longer asks that rank to succeed.
func (p *Processes) Exit(rank int) (*os.ProcessState, string) {
	r := p.ranks[rank]
	r.judged = true
	<-r.exited
	return r.cmd.ProcessState, r.output.String()
}

// Signal is [Rank.Signal] for the test itself.
func (p *Processes) Signal(event ...any) {
	p.t.Helper()
	if err := p.events.signal(event); err != nil {
		p.t.Fatal(err)
	}
}

// Await is [Rank.Await] for the test itself.
func (p *Processes) Await(event ...any) {
	p.t.Helper()
	ctx, stop := p.watch()
	defer stop()
	if err := p.events.await(ctx, event); err != nil {
		p.t.Fatal(err)
	}
}

// Wait waits for every rank to end, and fails the test as soon as one fails.
func (p *Processes) Wait() {
	p.t.Helper()
	ctx, stop := p.watch()
	defer stop()
	for rank, r := range p.ranks {
		select {
		case <-r.exited:
			if r.failed() {
				p.t.Fatalf("rank %d failed", rank)
			}
		case <-ctx.Done():
			p.t.Fatal(context.Cause(ctx))
		}
	}
}

// watch returns a context that ends when a rank fails.
func (p *Processes) watch() (ctx context.Context, stop func()) {
	ctx, cancel := context.WithCancelCause(p.ctx)
	var watchers sync.WaitGroup
	for rank, r := range p.ranks {
		watchers.Go(func() {
			select {
			case <-r.exited:
				if r.failed() {
					cancel(fmt.Errorf("rank %d failed", rank))
				}
			case <-ctx.Done():
			}
		})
	}
	return ctx, func() {
		cancel(nil)
		watchers.Wait()
	}
}

func (r *process) failed() bool { return !r.judged && !r.cmd.ProcessState.Success() }
