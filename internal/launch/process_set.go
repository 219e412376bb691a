package launch

import (
	"context"
	"fmt"
	"sync"
	"syscall"
	"time"

	"github.com/weft/weft/internal/bootstrap"
)

const (
	// defaultGrace is how long a process has to end before it is killed.
	defaultGrace = 3 * time.Second

	// defaultStopDelay is how long the ranks are left alone after a failure is
	// seen. That failure may be the effect of another which is still printing
	// its panic or on its way through a shell, and a signal now would cut the
	// trace short and replace the status.
	defaultStopDelay = 100 * time.Millisecond
)

// A processSet is a set of processes that succeed or fail together: a job's ranks,
// or its compiler. It decides when to signal them and which failure counts.
// Only the goroutine that called Run uses it.
type processSet struct {
	job      *job
	targets  []signaler        // together they reach every member
	outputs  []*sync.WaitGroup // by rank; done when its last line has been written
	onExit   func(exit)        // hears of every exit, if set
	observer observer          // set if the members are ranks
	restarts *restarts         // set if they may be started again
	debugger signaler          // set if one of them is debugged
	ended    map[int]exit      // by rank

	exits   chan exit     // a member's own process has ended
	cleared chan struct{} // and so has everything that it started

	stopping bool             // failures from now on are the launcher's doing
	kill     <-chan time.Time // fires when the grace is over
	sent     map[int]bool     // the statuses of the signals that the members have been sent
}

// A signaler is a process here, or another host with all its ranks.
type signaler interface {
	signal(sig syscall.Signal)
}

// An outcome is how a process set ended.
type outcome struct {
	first    exit // the failure that came of itself, if there was one
	cutShort bool // a member failed after the launcher had signalled it
	timedOut bool // the launcher signalled them because the job's time was up
}

func newProcessSet(j *job) *processSet {
	return &processSet{job: j, ended: map[int]exit{}, sent: map[int]bool{}, exits: make(chan exit), cleared: make(chan struct{})}
}

// start adds the next rank, whose processes spawn makes. Once it has succeeded, wait must be called.
func (c *processSet) start(spawn func() (*process, error)) error {
	s := newSuccession(c.job, len(c.outputs), spawn)
	s.quiet = c.observer == nil
	if err := s.start(); err != nil {
		return err
	}
	c.targets, c.outputs = append(c.targets, s), append(c.outputs, &s.forwarding)
	c.job.writers.Go(s.forwarding.Wait)
	go func() {
		s.run(c.restarts.allow, func(e exit) { c.exits <- e })
		c.cleared <- struct{}{}
	}()
	return nil
}

// wait supervises the members until no process of theirs is left.
func (c *processSet) wait(ctx context.Context) outcome {
	var (
		result   outcome
		stopDue  <-chan time.Time // runs from the first failure seen
		canceled = ctx.Done()

		timeUp                      <-chan time.Time
		statusReport, timeoutReport <-chan struct{} // under way, for SIGQUIT and for timeUp
	)
	if c.observer != nil && c.job.Timeout > 0 {
		timeUp = time.After(c.job.Timeout)
	}
	for left := len(c.outputs); left > 0; {
		select {
		case e := <-c.exits:
			e.signalled = c.sent[e.status]
			c.ended[e.rank] = e
			switch {
			case !e.failed():
			case c.stopping:
				result.cutShort = true
			case !result.first.failed():
				result.first, stopDue = e, time.After(c.job.stopDelay)
				if !c.job.KeepGoing {
					c.restarts.end()
				}
			case stopDue != nil && e.blame() > result.first.blame():
				result.first = e
			}
			if c.onExit != nil {
				c.onExit(e)
			}
		case <-c.cleared:
			left--
		case <-stopDue:
			stopDue = nil
			if !c.job.KeepGoing && !c.stopping {
				c.stop(syscall.SIGTERM)
			}
		case <-timeUp:
			if !c.stopping {
				timeoutReport = c.printReport(ctx, fmt.Sprintf("the job has not ended after %v:", c.job.Timeout), true)
			}
		case <-timeoutReport:
			timeoutReport = nil
			if !c.stopping {
				result.timedOut = true
				c.pass(syscall.SIGTERM)
			}
		case <-statusReport:
			statusReport = nil
		case <-c.kill:
			c.noteKills()
			c.signal(syscall.SIGKILL)
		case <-canceled:
			canceled = nil
			c.pass(syscall.SIGTERM)
		case sig := <-c.job.Signals:
			if sig == syscall.SIGINT && c.interruptDebugger() {
				continue
			}
			if sig, ok := sig.(syscall.Signal); ok && sig != syscall.SIGQUIT {
				c.pass(sig)
			} else if ok && c.observer != nil && statusReport == nil {
				statusReport = c.printReport(ctx, "the job goes on, and at present:", false)
			}
		}
	}
	return result
}

// noteKills tells the user of the ranks that have outlasted the grace.
func (c *processSet) noteKills() {
	var running []int
	for rank := range c.outputs {
		if _, ended := c.ended[rank]; !ended {
			running = append(running, rank)
		}
	}
	if c.observer != nil && len(running) > 0 {
		c.job.notices = append(c.job.notices, fmt.Sprintf("killed %s, still running %v after the order to stop; --grace sets that time", bootstrap.NameRanks(running), c.job.Grace))
	}
}

// pass hands on a signal that was meant for the job as a whole.
func (c *processSet) pass(sig syscall.Signal) {
	if !endsJob(sig) {
		relay(sig, c.signal)
		return
	}
	if c.job.interrupt == 0 {
		c.job.interrupt = sig
	}
	c.stop(sig)
}

// stop asks every member to end, and starts the grace unless it is running.
func (c *processSet) stop(sig syscall.Signal) {
	if !c.stopping {
		c.stopping, c.kill = true, time.After(c.job.Grace)
		c.restarts.end()
	}
	relay(sig, c.signal)
}

func (c *processSet) signal(sig syscall.Signal) {
	if c.stopping {
		c.sent[signalStatus(sig)] = true
	}
	for _, target := range c.targets {
		target.signal(sig)
	}
}

// sayAfter prints a notice once the last line of an ended rank is out.
func (c *processSet) sayAfter(rank int, notice string) {
	output := c.outputs[rank]
	c.job.writers.Go(func() {
		output.Wait()
		c.job.out.say(notice)
	})
}
