package engine

import (
	"time"

	"github.com/weft/weft/internal/base/clock"
	"github.com/weft/weft/internal/transport"
)

// This file keeps a rank responsive while no caller polls, at no cost to a rank
// whose callers do. Such a rank normally asks for no wake-ups. A peer that needs an answer
// waits a moment, in case a caller comes, and then knocks.

const (
	// These bound the rounds of progress made on the way out, so that a flood can
	// hold neither a caller nor the lock. The alarm picks up what remains.
	callerRounds     = 8
	backgroundRounds = 256

	// alarmTime is how long merged frames and pending knocks wait for a caller to
	// return. The alarm is pushed back only when half of it has gone, so a busy
	// rank makes few system calls for it and it never fires.
	alarmTime = 200 * time.Microsecond

	// Where ranks outnumber processors, a peer that is slow to read is most often just
	// waiting for its turn, and waking a second thread of its own would delay that further.
	// So pending knocks are looked at only this often.
	oversubscribedKnockDelay = 400 * time.Microsecond

	// A rank is busy when it is woken so many times within so long.
	busyKnocks = 8
	busyTime   = time.Millisecond
)

// wake makes progress on behalf of a link or the alarm. It needs no lock.
func (e *Engine) wake(knocked bool) {
	e.mu.miss()
	e.catchUp(backgroundRounds, knocked)
}

func (e *Engine) wakeByAlarm() { e.wake(false) }

// catchUp serves missed wake-ups. Everyone runs it after every unlock, so if
// the lock is taken here, its holder will.
func (e *Engine) catchUp(rounds int, knocked bool) {
	for e.mu.hasMissed() && e.mu.tryLock() {
		e.mu.clearMissed()
		if !e.closed {
			e.arm(0) // the waking has used up whatever was armed
			e.dirty = true
			e.wakeOnUrgent = e.wakeOnUrgent || knocked && !e.polling
			if knocked {
				e.countKnock()
			}
			e.prepareIdle(rounds, true)
		}
		e.mu.unlock()
	}
}

// countKnock has a sleeping caller poll again once the rank is woken in quick
// succession. Others' accesses to this rank's windows complete nothing that the
// sleeper waits for, and would otherwise each cost a waking for as long as it slept.
func (e *Engine) countKnock() {
	if e.reserve == nil || e.polling || e.interceptPolls == 0 {
		return
	}
	if now := clock.Now(); now.Sub(e.knocksSince) > busyTime {
		e.knocks, e.knocksSince = 0, now
	}
	e.knocks++
	if e.knocks == busyKnocks {
		e.unpark(e.reserve)
	}
}

// prepareIdle readies the engine to be left alone. If final, nobody is expected back
// soon, so knocks are sent now and not left to the alarm.
func (e *Engine) prepareIdle(rounds int, final bool) {
	if e.closed || e.polling {
		return
	}
	e.dirty = e.dirty || final && len(e.busy) > 0
	for e.unparking == 0 { // or else the woken caller does this in its turn
		if e.dirty {
			rounds--
			if rounds < 0 {
				e.setAlarm(clock.Now(), 0)
				return
			}
			e.dirty = false
			if e.progress() {
				e.dirty = true
				if e.wanting.Load() > 0 {
					rounds = 0
				}
			}
			continue
		}
		states := e.review()
		want := e.interest(states)
		if want&^e.armed != 0 {
			// What arrived before the arming woke nobody, so look once more.
			e.arm(want)
			e.dirty = true
			continue
		}
		if states&transport.Blocked != 0 {
			e.watch() // the links that are blocked may not be the ones that were
		}
		e.sendDueKnocks(states, final)
		return
	}
}

// interest returns the events that must wake the engine if it is left now.
func (e *Engine) interest(states transport.State) (want transport.Interest) {
	if e.sleepers > 0 || e.awaited > 0 {
		want |= transport.OnFrame
	}
	if e.wakeOnUrgent || states&transport.Expecting != 0 {
		want |= transport.OnUrgent
	}
	if states&transport.Blocked != 0 {
		want |= transport.OnRoom
	}
	return want
}

func (e *Engine) arm(interest transport.Interest) {
	if e.armed != interest {
		e.armed = interest
		e.watch()
	}
}

func (e *Engine) watch() {
	for _, m := range e.meshes {
		m.Watch(e.armed)
	}
}

// sendDueKnocks sends the knocks that are due, and leaves the rest to the alarm.
func (e *Engine) sendDueKnocks(states transport.State, final bool) {
	if buffered := states&transport.Buffered != 0; e.buffered.Load() != buffered {
		e.buffered.Store(buffered)
	}
	if states&(transport.Buffered|transport.KnockPending) == 0 {
		return
	}
	now := clock.Now()
	if states&transport.KnockPending != 0 {
		e.knock(now, final)
	}
	if (!final || states&transport.Buffered != 0) && e.alarmAt.Sub(now) < alarmTime/2 {
		e.setAlarm(now, alarmTime)
	}
}

// knock wakes the peers that are slow to read what is urgent, or with force all
// that have yet to. It reports whether it woke any.
func (e *Engine) knock(now clock.Time, force bool) (knocked bool) {
	if e.cfg.Oversubscribed && !force {
		if now.Sub(e.lookedAt) < oversubscribedKnockDelay {
			return false
		}
		e.lookedAt = now
	}
	for _, p := range e.busy {
		if p.err == nil && p.link.State()&transport.KnockPending != 0 && p.link.Knock(now, force) {
			knocked = true
		}
	}
	return knocked
}

func (e *Engine) setAlarm(now clock.Time, after time.Duration) {
	e.alarmAt = now + clock.Time(after)
	e.alarm.set(after)
}

// Await counts completions that must happen promptly although no caller waits
// for them. While there are any, every frame wakes the engine.
func (e *Engine) Await(delta int) { e.awaited += delta }
