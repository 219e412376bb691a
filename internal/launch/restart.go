package launch

import (
	"context"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
)

// A succession is the processes that are one rank in turn. Without restarts there is only one.
type succession struct {
	job        *job
	rank       int
	spawn      func() (*process, error)
	quiet      bool           // it is no rank, so what it leaves running is not reported
	forwarding sync.WaitGroup // done when the last line of the last has been written

	mu      sync.Mutex
	current *process
	stopped chan struct{} // closed once it has been told to end
}

func newSuccession(j *job, rank int, spawn func() (*process, error)) *succession {
	return &succession{job: j, rank: rank, spawn: spawn, stopped: make(chan struct{})}
}

// start starts the first process. If it succeeds, run must follow.
func (s *succession) start() (err error) {
	if s.current, err = s.spawn(); err == nil {
		s.forwarding.Add(1)
	}
	return err
}

// run returns when no process is left. It asks whether each that ends is to have a successor, and
// passes a function that waits for its last line. Exited hears of the one that has none.
func (s *succession) run(again func(e exit, awaitOutput func()) bool, exited func(exit)) {
	runtime.LockOSThread() // as in Run, for the processes that start here
	defer runtime.UnlockOSThread()
	for p := s.current; ; p = s.current {
		s.forwarding.Go(p.forwarding.Wait)
		e := exitOf(s.rank, p.wait())
		if again(e, p.forwarding.Wait) {
			s.clear(p)
			if s.restart() {
				continue
			}
			p = nil
		}
		s.forwarding.Done()
		exited(e)
		if p != nil {
			s.clear(p)
		}
		return
	}
}

func (s *succession) clear(p *process) {
	if p.clear(s.job.Grace) && !s.quiet {
		s.job.writers.Go(func() { s.job.out.say(leftoversKilled(s.rank, s.job.Grace)) })
	}
}

func (s *succession) restart() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.isStopped() {
		return false
	}
	p, err := s.spawn()
	if err != nil {
		s.job.writers.Go(func() { s.job.out.say(fmt.Sprintf("cannot start rank %d again: %v", s.rank, err)) })
		return false
	}
	s.current = p
	return true
}

func (s *succession) isStopped() bool {
	select {
	case <-s.stopped:
		return true
	default:
		return false
	}
}

func (s *succession) signal(sig syscall.Signal) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if (endsJob(sig) || sig == syscall.SIGKILL) && !s.isStopped() {
		close(s.stopped)
	}
	s.current.signal(sig)
}

// restarts is a job's allowance of them. Any goroutine may use it, and a nil one allows none.
type restarts struct {
	job      *job
	observer observer
	wanted   atomic.Int64
	over     atomic.Bool // the job is ending
}

// allow reports whether a process is to have a successor, and if so tells the user after its last line.
func (r *restarts) allow(e exit, awaitOutput func()) bool {
	if r == nil || r.over.Load() {
		return false
	}
	ctx, cancel := context.WithTimeout(context.Background(), answerWait+relayWait)
	defer cancel()
	if !r.observer.Replace(ctx, e) {
		return false
	}
	n := r.wanted.Add(1)
	if n > int64(r.job.Restarts) {
		return false
	}
	r.job.writers.Go(func() {
		awaitOutput()
		r.job.out.say(fmt.Sprintf("%v; restart %d of %d", e, n, r.job.Restarts))
	})
	return true
}

func (r *restarts) end() {
	if r != nil {
		r.over.Store(true)
	}
}

func (r *restarts) ranOut() bool { return r != nil && r.wanted.Load() > int64(r.job.Restarts) }
