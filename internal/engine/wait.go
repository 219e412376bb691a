package engine

import (
	"cmp"
	"context"
	"runtime"
	"time"

	"github.com/weft/weft/internal/base/clock"
	"github.com/weft/weft/internal/base/cpu"
)

const (
	// A waiter spins for this long after the last traffic. Sleeping sooner costs
	// a program that computes between messages some 50 µs for each.
	spinTime = time.Millisecond
	// After a knock it spins less, since the answering thread may need this core.
	knockedSpinTime = 100 * time.Microsecond
	// It barely spins if other goroutines have better use for the processor.
	shortSpinTime = 30 * time.Microsecond
	// And it sleeps soon while it makes no offers of the processor to others.
	unyieldingSpinTime = 50 * time.Microsecond

	// When oversubscribed, the time for which other ranks run counts only this fraction as
	// spinning. It is not wasted, and sleeping after each of their turns would be.
	awayDiscount = 16

	goschedTime = 50 * time.Microsecond // before the first offer to other goroutines, which wakes a thread

	// Reading the clock costs several polls of a ring, so it is done once a tick.
	fastPollsPerTick = 128
	slowPollsPerTick = 4

	// interceptPolls takes a microsecond or two, in which sockets go unpolled.
	interceptPolls = 1024
)

// Signal is a condition that callers wait for, as with sync.Cond. Its zero
// value is ready for use.
type Signal struct{ first *waiter }

type waiter struct {
	next, prev *waiter
	since      clock.Time // when it first slept
	woken      bool
	asleep     bool
	wake       chan struct{}
}

// Awaited reports whether any caller waits on s.
func (s *Signal) Awaited() bool { return s.first != nil }

// Notify wakes every caller that waits on s.
func (e *Engine) Notify(s *Signal) {
	if s.first != nil {
		e.wakeAll(s)
	}
}

func (e *Engine) wakeAll(s *Signal) {
	for w := s.first; w != nil; w = w.next {
		w.woken = true
		e.unpark(w)
	}
	s.first = nil
}

func (e *Engine) unpark(w *waiter) {
	if w.asleep {
		w.asleep = false
		e.sleepers--
		e.unparking++
		w.wake <- struct{}{}
	}
}

// Wait makes progress until s is notified, or returns ctx's error. The lock may
// be released meanwhile. Callers loop until their own condition holds.
func (e *Engine) Wait(ctx context.Context, s *Signal) error { return e.wait(ctx, s, spinTime) }

// WaitInBackground is Wait for a goroutine that works behind the program's back, and must
// not take a processor from it.
func (e *Engine) WaitInBackground(ctx context.Context, s *Signal) error {
	return e.wait(ctx, s, shortSpinTime)
}

func (e *Engine) wait(ctx context.Context, s *Signal, spin time.Duration) error {
	w := e.spare
	if w == nil {
		w = &waiter{wake: make(chan struct{}, 1)}
	}
	e.spare = w.next
	w.next, w.prev, w.woken, w.since = s.first, nil, false, 0
	if s.first != nil {
		s.first.prev = w
	}
	s.first = w

	var err error
	for !w.woken && err == nil {
		if !e.polling && !e.closed {
			e.spin(ctx, w, spin)
		}
		if !w.woken {
			err = e.sleep(ctx, w, spin == spinTime)
		}
	}
	if !w.woken {
		s.remove(w)
	}
	w.next, e.spare = e.spare, w
	return err
}

func (s *Signal) remove(w *waiter) {
	if w.next != nil {
		w.next.prev = w.prev
	}
	if w.prev != nil {
		w.prev.next = w.next
	} else {
		s.first = w.next
	}
}

// spin polls until w is woken, or it is time to sleep. A poller that has woken
// a sleeper stops too: that goroutine needs a processor, and will poll in turn.
func (e *Engine) spin(ctx context.Context, w *waiter, limit time.Duration) {
	e.polling, e.wakeOnUrgent = true, false
	e.arm(0)
	pace := pace{limit: limit, gosched: goschedTime}
	for polls := 0; ; polls++ {
		e.dirty = false
		moved := e.progress()
		if w.woken || e.unparking > 0 {
			e.dirty = e.dirty || moved && e.self.queue.Len() > 0
			break
		}
		if e.wanting.Load() > 0 {
			e.lend()
			if w.woken || e.closed {
				break
			}
		}
		if moved || polls >= e.pollsPerTick || e.cfg.Oversubscribed || e.cfg.SharesProcess {
			polls = 0
			if ctx.Err() != nil || !e.tick(&pace, moved) {
				break
			}
		}
	}
	e.polling = false
}

// pace is a spinning waiter's sense of time.
type pace struct {
	traffic, yielded clock.Time
	limit            time.Duration // of spinning since the last traffic
	gosched          time.Duration
	knocked          bool
}

// tick does a spinning waiter's chores, and reports whether to spin on.
func (e *Engine) tick(p *pace, moved bool) bool {
	now := clock.Now()
	if moved || p.traffic == 0 {
		p.traffic, p.yielded, p.knocked = now, now, false
	}
	if e.mu.hasMissed() {
		e.mu.clearMissed() // the next poll serves it
		e.dirty = true
	}
	if len(e.busy) > 0 {
		e.dirty = true // a link may find room as it knocks, and no event would tell of that again
		p.knocked = e.knock(now, false) || p.knocked
	}
	if moved {
		return true
	}
	idle := now.Sub(p.traffic)
	if idle > p.limit || p.knocked && idle > knockedSpinTime || e.cfg.SharesProcess && idle > shortSpinTime {
		return false
	}
	if e.cfg.SharesProcess || idle > p.gosched {
		p.gosched *= 2
		runtime.Gosched()
	}
	switch {
	case e.yields.Suspended(now):
		return idle < unyieldingSpinTime && !e.cfg.Oversubscribed
	case e.cfg.Oversubscribed || now.Sub(p.yielded) > cpu.YieldInterval:
		p.yielded = e.yields.Yield(now, e.cfg.Oversubscribed)
		if away := p.yielded.Sub(now); e.cfg.Oversubscribed && away > cpu.YieldInterval {
			p.traffic += clock.Time(away - away/awayDiscount)
		}
	}
	return true
}

// sleep parks the caller until w is unparked or ctx ends. A willing sleeper may be
// unparked just to poll.
func (e *Engine) sleep(ctx context.Context, w *waiter, willing bool) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if willing {
		e.reserve = w
	}
	w.asleep, w.since = true, cmp.Or(w.since, clock.Now())
	e.sleepers++
	e.prepareIdle(backgroundRounds, true)
	e.mu.unlock()
	e.catchUp(backgroundRounds, false)

	select {
	case <-w.wake:
	case <-ctx.Done():
	}
	cpu.YieldAfterSleep()

	e.Lock()
	e.yields.Slept()
	if e.reserve == w {
		e.reserve = nil
	}
	if w.asleep {
		w.asleep = false
		e.sleepers--
		return ctx.Err()
	}
	e.unparking--
	select {
	case <-w.wake: // if ctx ended at the same moment
	default:
	}
	return nil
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
