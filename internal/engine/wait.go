package engine

import (
	"context"
	"time"

	"github.com/weft/weft/internal/base/clock"
	"github.com/weft/weft/internal/base/list"
	"github.com/weft/weft/internal/transport"
)

// Signal is a condition that callers wait for, as with sync.Cond. Its zero
// value is ready for use. It may stand for another condition once it has been notified,
// but must not be reset, since callers may still be on their way out of Wait.
type Signal struct {
	notices uint32 // how often it has been notified while awaited
	waiters int32
	parked  list.List[*waiter]
}

// Awaited reports whether any caller waits on s.
func (s *Signal) Awaited() bool { return s.waiters != 0 }

// Notify ends the wait of every caller that waits on s.
func (e *Engine) Notify(s *Signal) {
	if s.waiters != 0 {
		e.notify(s)
	}
}

func (e *Engine) notify(s *Signal) {
	s.notices++
	e.notified = true
	for !s.parked.Empty() {
		w := s.parked.Front().Value
		e.dequeue(w)
		e.ready.PushBack(&w.queued)
		e.chores = true
	}
}

// A wait is one call of Wait.
type wait struct {
	signal     *Signal
	notices    uint32 // the signal's, at the start
	topic      transport.Topic
	background bool
	forWork    bool
	behind     bool       // it leaves its first poll to the callers that are about to run
	entry      *waitEntry // once it has lasted
	pace
}

func (w *wait) over() bool { return w.signal.notices != w.notices }

// Wait makes progress until s is notified, or returns ctx's error. The lock may
// be released meanwhile. Callers loop until their own condition holds.
func (e *Engine) Wait(ctx context.Context, s *Signal) error {
	return e.WaitFor(ctx, s, transport.AnyTopic)
}

// WaitFor is Wait for a signal that only a frame of the given topic can lead to, apart
// from Data and urgent ones. While the caller sleeps, no other frame wakes the rank.
func (e *Engine) WaitFor(ctx context.Context, s *Signal, topic transport.Topic) error {
	if e.WaitBriefly(s) {
		return nil
	}
	return e.wait(ctx, &wait{signal: s, topic: topic})
}

// OthersDue reports whether a caller that must wait would first let another run.
func (e *Engine) OthersDue() bool { return e.othersDue() }

// WaitBehind is WaitFor that lets those run without polling first. So the frames that callers send
// in turn, if they are Deferred, share a system call.
func (e *Engine) WaitBehind(ctx context.Context, s *Signal, topic transport.Topic) error {
	if !e.othersDue() {
		return e.WaitFor(ctx, s, topic)
	}
	return e.wait(ctx, &wait{signal: s, topic: topic, behind: true})
}

// WaitForWork is WaitFor for a goroutine that has nothing to do. Since it holds nothing up,
// neither reports nor the time waited count it.
func (e *Engine) WaitForWork(s *Signal, topic transport.Topic) {
	if !e.WaitBriefly(s) {
		_ = e.wait(context.Background(), &wait{signal: s, topic: topic, forWork: true}) // only a context fails it
	}
}

// WaitInBackground is Wait for a goroutine that works behind the program's back, and must
// not take a processor from it.
func (e *Engine) WaitInBackground(ctx context.Context, s *Signal) error {
	return e.wait(ctx, &wait{signal: s, background: true})
}

// wait spins and parks in turn.
func (e *Engine) wait(ctx context.Context, w *wait) (err error) {
	s := w.signal
	w.notices = s.notices
	s.waiters++
	for turns := standbyTurns; ; turns-- {
		idle := false
		if w.behind {
			w.behind = false
			e.passOn()
		} else {
			idle = e.spin(ctx, w)
		}
		if !w.over() && ctx.Err() == nil {
			e.park(ctx, w, idle, turns > 0)
		}
		if w.over() {
			break
		}
		if err = ctx.Err(); err != nil {
			w.now = clock.Now()
			break
		}
	}
	if w.quietSince != 0 && err == nil && !w.background {
		e.spinLimit.learn(w.now.Sub(w.quietSince))
	}
	s.waiters--
	if w.entry != nil {
		e.waits.leave(w)
	}
	return err
}

// Linger waits on s, with no context, until check says that a task is done, or
// until the measure of progress that it returns has stood still for the given
// time. It reports whether the task is done.
func (e *Engine) Linger(s *Signal, limit time.Duration, check func() (progress int64, done bool)) bool {
	const looks = 8
	last, done := check()
	for still := 0; !done && still < looks; {
		ctx, cancel := context.WithTimeout(context.Background(), limit/looks)
		before := last
		for !done && ctx.Err() == nil { // s may be notified for other tasks all the while
			_ = e.Wait(ctx, s) // it fails only as the look ends
			last, done = check()
		}
		cancel()
		still++
		if last != before {
			still = 0
		}
	}
	return done
}
