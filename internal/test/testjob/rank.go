package testjob

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"strings"
	"sync"

	"github.com/weft/weft/proc"
)

// A Rank is what a test function knows of its job. Its checks work from any
// goroutine and in any process; one that fails ends its goroutine and the job.
type Rank struct {
	Ctx    context.Context // ends at the job's deadline, or when a rank fails
	Job    *proc.Job
	World  *proc.Comm
	ID     int
	Size   int
	Config Config

	events events
	report func(failure string)
}

func newRank(ctx context.Context, job *proc.Job, c Config, e events, report func(string)) *Rank {
	w := job.World()
	return &Rank{Ctx: ctx, Job: job, World: w, ID: w.Rank(), Size: w.Size(), Config: c, events: e, report: report}
}

// run calls fn and leaves the job, unless fn already has.
func (r *Rank) run(fn func(*Rank)) {
	fn(r)
	if err := r.Job.Close(r.Ctx); err != nil {
		r.Fatalf("leaving: %v", err)
	}
}

// Fatalf fails the test and ends the calling goroutine.
func (r *Rank) Fatalf(format string, args ...any) {
	r.report(fmt.Sprintf("rank %d: %s%s", r.ID, testFrames(), fmt.Sprintf(format, args...)))
	runtime.Goexit()
}

// Must fails the test unless err is nil.
func (r *Rank) Must(err error) {
	if err != nil {
		r.Fatalf("%v", err)
	}
}

// Fails fails the test unless err matches want.
func (r *Rank) Fails(err, want error) {
	if !errors.Is(err, want) {
		r.Fatalf("got error %q, want %q", fmt.Sprint(err), want)
	}
}

// Together runs fn(0) to fn(n-1) at once and waits for them all. If one fails
// a check, it ends the calling goroutine too.
func (r *Rank) Together(n int, fn func(i int)) {
	var group sync.WaitGroup
	returned := make([]bool, n)
	for i := range n {
		group.Go(func() {
			fn(i)
			returned[i] = true
		})
	}
	group.Wait()
	for _, ok := range returned {
		if !ok {
			runtime.Goexit()
		}
	}
}

// Signal records that an event has happened. It does not use the library, so
// it orders ranks without sending a message or making progress. The event's
// name is its parts, printed.
func (r *Rank) Signal(event ...any) { r.Must(r.events.signal(event)) }

// Await waits, outside the library, until the event has been signalled.
func (r *Rank) Await(event ...any) { r.Must(r.events.await(r.Ctx, event)) }

// Meet waits, outside the library, until every rank has called it with the
// same event.
func (r *Rank) Meet(event ...any) {
	name := eventName(event)
	r.Signal(name, "by", r.ID)
	for rank := range r.Size {
		r.Await(name, "by", rank)
	}
}

// testFrames lists the callers that lie in test files, outermost first.
func testFrames() string {
	pcs := make([]uintptr, 32)
	frames := runtime.CallersFrames(pcs[:runtime.Callers(2, pcs)])
	list := ""
	for more := true; more; {
		var f runtime.Frame
		f, more = frames.Next()
		if strings.HasSuffix(f.File, "_test.go") {
			list = fmt.Sprintf("%s:%d: %s", filepath.Base(f.File), f.Line, list)
		}
	}
	return list
}
