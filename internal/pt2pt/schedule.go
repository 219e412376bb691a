package pt2pt

import (
	"context"
	"fmt"

	"github.com/weft/weft/internal/base/fifo"
	"github.com/weft/weft/internal/base/list"
	"github.com/weft/weft/internal/profile"
)

// A Schedule is a nonblocking collective's algorithm with its arguments.
type Schedule interface {
	// Steps runs the algorithm.
	Steps(k *Call)
	// CallsUser reports whether that runs the program's code, which no poller may. It does so
	// only Outside, and after a step that receives.
	CallsUser() bool
	// Ended says that the call is over.
	Ended(k *Call)
	// Shelve says that the call must wait for its turn. Only the result is kept.
	Shelve() Shelved
}

// A runner is who takes a call's steps.
type runner uint8

const (
	caller    runner = iota // of a blocking collective
	poller                  // whoever polls
	launcher                // the caller of a nonblocking one, up to its first wait
	goroutine               // and then one of its own
)

// scheduled is the state of a call that is not blocking. It is zero between calls.
type scheduled struct {
	runner   runner
	schedule Schedule
	request  *Request // nil if the program does not know of the call
	queued   bool     // among the runnable
	running  bool
	awaiting bool // the engine is asked to wake for it
	panicked bool
}

// scheduler is the engine's task while any call is runnable or watches a flag.
type scheduler struct {
	runnable   fifo.Queue[*Call]
	watching   list.List[*Call]
	goroutines int // that run calls
}

// Start gives a nonblocking collective its place in c's call order, and takes its first steps.
func (c *Comm) Start(name string, shape *Shape, s Schedule) *Request {
	if c == nil {
		return Completed(ErrNil)
	}
	c.ep.Engine.Lock()
	r := c.ep.NewRequest()
	c.start(name, shape, s, r)
	c.ep.Engine.Unlock()
	return r
}

func (c *Comm) start(name string, shape *Shape, s Schedule, r *Request) {
	if err := c.usable(); err != nil {
		r.Finish(c.Wrap(name, err))
		return
	}
	var span *profile.Span
	if c.ep.observed {
		span = c.beginNonblocking(shape, s, r)
	}
	if c.deferred.Len() > 0 || !c.hasRoomForCall() {
		c.deferCall(name, s, r)
	} else {
		c.nextInOrder(context.Background(), name, shape).launch(s, r)
	}
	span.End()
}

func (k *Call) launch(s Schedule, r *Request) {
	ep := k.comm.ep
	k.runner, k.schedule, k.request = poller, s, r
	if s.CallsUser() {
		k.runner = launcher
	}
	if over := k.run(); !over && k.runner == launcher {
		k.detach()
	}
	ep.Engine.Flush()
}

// detach leaves a call's steps to a goroutine of its own.
func (k *Call) detach() {
	ep := k.comm.ep
	k.runner = goroutine
	ep.goroutines++
	ep.Engine.ExpectGoroutine()
	go k.runAlone()
}

// run takes the steps that it can, and reports whether the call is over.
func (k *Call) run() bool {
	k.step, k.scratches, k.hadRound, k.owes, k.halted = 0, 0, false, false, k.err != nil
	k.running = true
	if k.comm.setup != nil {
		k.awaitSetup()
	}
	if !k.halted {
		k.schedule.Steps(k)
	}
	k.Wait()
	k.running = false
	if k.suspended() {
		k.await((k.owes || k.comm.deferred.Len() > 0) && k.runner == poller)
		return false
	}
	k.conclude()
	return true
}

// await has the rank woken for a call, or no longer. That is needed only while others depend
// on its next steps. Otherwise they are left to the Wait or the Test that asks for the result.
func (k *Call) await(on bool) {
	if k.awaiting == on {
		return
	}
	delta := -1
	if on {
		delta = +1
	}
	k.awaiting = on
	k.comm.ep.Engine.AwaitLazily(k.comm.topic(), delta)
}

// conclude ends a scheduled call.
func (k *Call) conclude() {
	ep, r := k.comm.ep, k.request
	k.await(false)
	k.unwatch()
	if k.queued {
		ep.runnable.DeleteFunc(func(other **Call) bool { return *other == k })
	}
	if k.runner == goroutine {
		ep.goroutines--
	}
	k.schedule.Ended(k)
	k.scheduled = scheduled{}
	if err := k.end(); r != nil {
		r.Finish(err)
	}
}

// runAlone is the goroutine of a call that runs the program's code.
func (k *Call) runAlone() {
	e := k.comm.ep.Engine
	e.Lock()
	over := false
	defer func() {
		if !over && k.panicked {
			k.err = fmt.Errorf("%w: %v", errPanicked, recover())
			k.conclude()
		}
		e.Unlock()
	}()
	over = k.run()
}

// wake says that what a call waits for may have happened.
func (k *Call) wake() {
	ep := k.comm.ep
	willLook := k.queued || k.running && !k.suspended()
	if k.runner != poller {
		ep.Engine.Notify(&k.progressed)
	} else if !willLook {
		k.queued = true
		ep.runnable.Push(k)
		ep.Engine.SetTask((*task)(ep))
		ep.Engine.TaskDue()
	}
}

// task is the endpoint as the engine's poller sees it.
type task Endpoint

// runsPerAdvance keeps a long queue of calls from holding up the poller.
const runsPerAdvance = 16

// Advance wakes the calls whose flags have been raised, and runs those that can go on.
func (t *task) Advance() (moved bool) {
	for k := range t.watching.All() {
		if k.flag.Raised() {
			moved = true
			k.unwatch()
			if k.runner == poller && !k.queued {
				k.run()
			} else {
				k.wake()
			}
			break // that may have changed the list
		}
	}
	for runs := 0; runs < runsPerAdvance && t.runnable.Len() > 0; runs++ {
		k := t.runnable.Pop()
		moved, k.queued = true, false
		k.run()
	}
	switch {
	case t.runnable.Len() > 0 || moved && !t.watching.Empty():
		t.Engine.TaskDue()
	case t.watching.Empty():
		t.Engine.SetTask(nil)
	}
	return moved
}

// drain ends the scheduled calls that closing has failed.
func (ep *Endpoint) drain() {
	for ep.runnable.Len() > 0 {
		(*task)(ep).Advance()
	}
}
