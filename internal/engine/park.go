package engine

import (
	"context"
	"time"

	"github.com/weft/weft/internal/base/clock"
	"github.com/weft/weft/internal/base/cpu"
	"github.com/weft/weft/internal/base/list"
	"github.com/weft/weft/internal/base/pool"
	"github.com/weft/weft/internal/transport"
)

// Of the callers that wait, one polls and the others are parked. They are unparked one
// at a time, by a goroutine that is about to park or to return to its program. Go then
// runs the next on the same thread as soon as that one blocks, which takes a
// twentieth of the time of waking another thread.
type waiters struct {
	// A parked caller is in one of these.
	ready    list.List[*waiter] // its wait is over
	standby  list.List[*waiter] // it would poll if nobody else did
	sleeping list.List[*waiter] // it leaves that to wake-ups

	poller   pollerState
	unparked int      // callers that have been unparked, and have yet to take the lock
	topics   topicSet // what those on standby, the sleeping and Await wait for

	turn turnPolicy

	notified bool // a wait has ended during this poll
	spare    pool.Spares[waiter]
}

type pollerState uint8

const (
	vacant   pollerState = iota
	polling              // a caller polls, though it may have lent the lock
	yielding             // it lets other goroutines run, and will poll again
)

const (
	// standbyTurns is how often one wait is given the poller's role. One that keeps having
	// to give it up is waiting for something rarer than the others are, and is in their way.
	standbyTurns = 3

	// A caller that runs this long after being unparked was queued behind real work.
	// The ready ones then have use for threads of their own.
	lateTime = 20 * time.Microsecond
)

// A waiter is a parked caller.
type waiter struct {
	onSignal, queued list.Node[*waiter]
	topic            transport.Topic
	background       bool
	wake             chan struct{}
	unparkedAt       clock.Time
	afterSleep       bool // a wake-up has unparked it, so the process may have been idle
}

// attended reports whether a caller polls, or is expected at any moment and will see to that.
func (e *Engine) attended() bool { return e.poller != vacant || e.unparked > 0 || e.turn.long }

// park blocks a caller until its wait is over, it is its turn to poll, or ctx ends. Idle
// says that it has polled for as long as is worth while, which also holds for the others.
func (e *Engine) park(ctx context.Context, call *wait, idle, willing bool) {
	w := e.newWaiter()
	w.topic, w.background = call.topic, call.background
	call.signal.parked.PushBack(&w.onSignal)
	if call.entry == nil && !call.forWork {
		e.waits.enter(call, clock.Now())
	}
	e.topics.add(w.topic, +1)
	if idle && !call.background {
		e.asleep = true
		for !e.standby.Empty() {
			move(e.standby.Front(), &e.sleeping)
		}
	}
	if willing && !idle && !call.background {
		e.standby.PushBack(&w.queued)
	} else {
		e.sleeping.PushBack(&w.queued)
	}
	sent := e.sent
	e.leave(backgroundRounds, true)
	e.mu.unlock()
	e.catchUp(backgroundRounds, false)

	woken := w.block(ctx)
	if woken && w.afterSleep {
		cpu.YieldAfterSleep()
	}

	e.Lock()
	e.chores, e.asleep = true, false
	e.afterPark(idle)
	if idle && e.sent != sent {
		e.earlyYields = earlyYields
	}
	e.resume(call, w, woken)
	e.spare.Put(w)
}

func (e *Engine) newWaiter() *waiter {
	w := e.spare.Get()
	if w == nil {
		w = &waiter{wake: make(chan struct{}, 1)}
		w.onSignal.Value, w.queued.Value = w, w
	}
	return w
}

// block reports whether it has taken a wake-up. It needs no lock.
func (w *waiter) block(ctx context.Context) bool {
	done := ctx.Done()
	if done == nil { // a select takes twice as long
		<-w.wake
		return true
	}
	select {
	case <-w.wake:
		return true
	case <-done:
		return false
	}
}

// resume accounts for a caller that runs again.
func (e *Engine) resume(call *wait, w *waiter, woken bool) {
	if w.queued.List() != nil { // its context has ended
		e.dequeue(w)
		return
	}
	if !woken {
		<-w.wake // it was unparked at the same moment
	}
	e.unparked--
	call.now, call.moved = clock.Now(), true // if it polls again, it spins afresh
	othersInLine := !e.closed && (!e.ready.Empty() || !e.standby.Empty())
	if othersInLine && !e.beginTurn(call.now) && call.now.Sub(w.unparkedAt) > lateTime {
		if e.unparked == 0 { // or else there are more to run than threads to run them
			e.progress()
		}
		for !e.ready.Empty() {
			e.unpark(e.ready.Front().Value)
		}
	}
}

// passOn unparks the next caller, unless one is on its way or has a long turn.
func (e *Engine) passOn() {
	switch {
	case e.unparked > 0 || e.turn.long:
	case !e.ready.Empty():
		e.unpark(e.ready.Front().Value)
	case !e.standby.Empty() && e.poller == vacant:
		e.unpark(e.standby.Front().Value) // the oldest is the likeliest to have the next message
	}
}

func (e *Engine) unpark(w *waiter) {
	e.dequeue(w)
	e.unparked++
	w.unparkedAt, w.afterSleep = clock.Now(), e.waking
	w.wake <- struct{}{}
}

// dequeue takes a waiter out of whatever lists it is in.
func (e *Engine) dequeue(w *waiter) {
	w.queued.Remove()
	if w.onSignal.List() != nil {
		w.onSignal.Remove()
		e.topics.add(w.topic, -1)
	}
}

// recallSleeper puts the latest sleeper on standby, unless it works in the background.
func (e *Engine) recallSleeper() {
	if latest := e.sleeping.Back(); latest != nil && !latest.Value.background && !e.attended() {
		move(latest, &e.standby)
	}
}

func move(n *list.Node[*waiter], to *list.List[*waiter]) {
	n.Remove()
	to.PushBack(n)
}

// Yield lets the peers that share this rank's processor run, for a caller that never waits
// and has got far ahead of them. The lock may be released meanwhile.
func (e *Engine) Yield() {
	if now := clock.Now(); !e.closed && e.poller == vacant && !e.yields.Suspended(now) {
		e.yieldToSystem(now)
	}
}

// A topicSet counts those that wait for each topic.
type topicSet struct {
	total  int
	counts [transport.Topics]int32
	filter transport.Filter
}

func (s *topicSet) add(t transport.Topic, delta int) {
	s.total += delta
	s.counts[t] += int32(delta)
	word, mask := t.Bit()
	if s.counts[t] > 0 {
		s.filter[word] |= mask
	} else {
		s.filter[word] &^= mask
	}
}

// interest returns the event by which to wake those that are counted.
func (s *topicSet) interest() transport.Interest {
	switch {
	case s.total == 0:
		return 0
	case s.counts[transport.AnyTopic] > 0:
		return transport.OnFrame
	}
	return transport.OnTopic
}
