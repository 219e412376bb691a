package engine

import (
	"time"

	"github.com/weft/weft/internal/base/clock"
	"github.com/weft/weft/internal/transport"
)

// This file keeps a rank responsive while no caller polls, at no cost to a rank
// whose callers do. Such a rank normally asks for no wake-ups. A peer that needs an answer
// waits a moment, in case a caller comes, and then knocks.
type wakeUps struct {
	armed        transport.Interest
	wakeOnUrgent bool // a peer has had to knock since a caller last polled
	asleep       bool // the last caller to poll has gone to sleep
	waking       bool // the lock's holder is serving a wake-up

	// While callers poll in quick succession, the next will serve the sleepers too. Asking
	// for wake-ups is then left to the alarm, which each of them pushes back.
	armLater    bool
	polled      bool       // since leftAt
	leftAt      clock.Time // when a caller last left sleepers behind
	streakSince clock.Time // since when callers have kept coming back

	knocks      int
	knocksSince clock.Time
	lookedAt    clock.Time // when pending knocks were last looked at, if the processor is contended

	bufferedAt clock.Time // since when links have held frames back

	alarm   *alarm
	alarmAt clock.Time
}

const (
	// These bound the rounds of progress made on the way out, so that a flood can
	// hold neither a caller nor the lock. The alarm picks up what remains.
	callerRounds     = 8
	backgroundRounds = 256

	// alarmTime is how long merged frames and pending knocks wait for a caller to
	// return, and armTime how long sleepers do. The alarm is pushed back only when it
	// is near, so a busy rank makes few system calls for it and it never fires.
	alarmTime = 200 * time.Microsecond
	armTime   = 400 * time.Microsecond
	// A caller that is making progress stops an alarm that is this near.
	alarmMargin = alarmTime / 4

	// A streak is a run of polls that are at most returnTime apart. It must have lasted
	// streakTime to repay the alarm that fires after its end.
	returnTime = 100 * time.Microsecond
	streakTime = 250 * time.Microsecond

	// Where processors are contended, a peer that is slow to read is most often just
	// waiting for its turn, and waking a second thread of its own would delay that further.
	// So pending knocks are looked at only this often.
	contendedKnockDelay = 400 * time.Microsecond
	// Where the turns are long, as for long messages, both that and the alarm wait so many rounds.
	knockRounds = 4

	// A rank is busy when it is woken so many times within so long.
	busyKnocks = 8
	busyTime   = time.Millisecond
)

// takeOver notes that a caller polls, so that nothing need wake the rank.
func (e *Engine) takeOver() {
	e.wakeOnUrgent, e.asleep, e.polled = false, false, true
	e.chores = e.chores || e.topics.total > 0
	e.arm(0)
}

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
			e.endTurn()
			e.dirty, e.woken, e.waking = true, true, true
			e.wakeOnUrgent = e.wakeOnUrgent || knocked && e.poller != polling
			if e.cfg.Spin == SpinAlways || knocked && e.countKnock() {
				e.recallSleeper()
			}
			e.leave(rounds, true)
			e.waking = false
		}
		e.mu.unlock()
	}
}

// countKnock reports whether the rank is being woken in such quick succession that a
// sleeping caller had better poll. Others' accesses to this rank's windows complete nothing
// that it waits for, and would otherwise each cost a waking for as long as it slept.
func (e *Engine) countKnock() bool {
	now := clock.Now()
	if !e.asleep || e.cfg.Spin == SpinNever || e.cfg.SharesProcess {
		return false
	}
	e.yields.Slept(now)
	if e.yields.Suspended(now) && e.oversubscribed(now) {
		return false
	}
	if now.Sub(e.knocksSince) > busyTime {
		e.knocks, e.knocksSince = 0, now
	}
	e.knocks++
	return e.knocks == busyKnocks
}

// leave readies the engine to be left by the lock's holder. If final, that one is not
// expected back soon, so nothing is left to the alarm unless another caller is on its way.
func (e *Engine) leave(rounds int, final bool) {
	if final {
		e.endTurn()
		e.armLater, e.polled = false, false // the alarm may have been spent
		e.dirty = e.dirty || len(e.busy) > 0 && !e.attended()
	}
	e.doChores(rounds, final)
	e.chores = e.dirty || e.taskDue || len(e.busy) > 0
}

func (e *Engine) doChores(rounds int, final bool) {
	for {
		e.passOn()
		if e.closed || e.poller == polling {
			return
		}
		if e.dirty || e.taskDue {
			if rounds == 0 {
				e.setAlarm(clock.Now(), 0)
				return
			}
			rounds--
			if e.progress() {
				e.dirty = true
				if e.wanting.Load() > 0 {
					rounds = 0
				}
			}
			continue
		}
		states := e.review()
		if !e.ready.Empty() && e.unparked == 0 && !e.turn.long {
			continue // the review has ended a wait
		}
		if states&transport.Buffered != 0 && e.heldTooLong() {
			e.dirty = true
			continue
		}
		if e.attended() {
			e.sendDueKnocks(states, false)
			return
		}
		if want := e.interest(states); want&^e.armed != 0 {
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

// heldTooLong reports whether to send the frames that links hold back, because calls that do
// not poll keep pushing the alarm back.
func (e *Engine) heldTooLong() bool {
	now := clock.Now()
	held := e.buffered.Load()
	if held && now.Sub(e.bufferedAt) < alarmTime {
		return false
	}
	e.bufferedAt = now
	return held
}

// interest returns the events that must wake the engine if it is left now.
func (e *Engine) interest(states transport.State) (want transport.Interest) {
	if e.topics.total > 0 && !e.putOffArming(states) {
		want = e.topics.interest()
		if e.asleep {
			want |= transport.Asleep | transport.OnUrgent
		}
	}
	if e.wakeOnUrgent || states&transport.Expecting != 0 {
		want |= transport.OnUrgent
	}
	if states&transport.Blocked != 0 {
		want |= transport.OnRoom
	}
	return want
}

// putOffArming reports whether the sleepers are left to the next caller, or failing
// that to the alarm.
func (e *Engine) putOffArming(states transport.State) bool {
	switch {
	case e.polled:
		now := clock.Now()
		if now.Sub(e.leftAt) > returnTime {
			e.streakSince = now
		}
		e.leftAt, e.polled = now, false
		e.armLater = now.Sub(e.streakSince) > streakTime
		if e.armLater {
			e.keepAlarm(now, armTime)
		}
	case e.armLater && states != 0: // calls that do not poll are pushing the alarm back
		e.armLater = clock.Now().Sub(e.leftAt) < armTime
	}
	return e.armLater
}

func (e *Engine) arm(interest transport.Interest) {
	if e.armed != interest {
		e.armed = interest
		e.watch()
	}
}

func (e *Engine) watch() {
	for _, m := range e.cfg.Meshes {
		m.Watch(e.armed, &e.topics.filter)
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
	if !final || states&transport.Buffered != 0 {
		e.keepAlarm(now, max(alarmTime, knockRounds*e.yields.Round()))
	}
}

// knock wakes the peers that are slow to read what is urgent, or with force all
// that have yet to. It reports whether it woke any.
func (e *Engine) knock(now clock.Time, force bool) (knocked bool) {
	if e.yields.Contended() && !force {
		if now.Sub(e.lookedAt) < max(contendedKnockDelay, knockRounds*e.yields.Round()) {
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

// keepAlarm has the alarm fire within the given time, but not before a caller can return.
// The one that bounds a long turn is never pushed back.
func (e *Engine) keepAlarm(now clock.Time, within time.Duration) {
	if left := e.alarmAt.Sub(now); !e.turn.long && (left < returnTime || left > within) {
		e.setAlarm(now, within)
	}
}

func (e *Engine) setAlarm(now clock.Time, after time.Duration) {
	e.alarmAt = now + clock.Time(after)
	e.alarm.set(after)
}

// stopAlarm is for a caller that is making progress, or is about to. The alarm would wake a
// thread for what this one is doing. Unlock sets it again if need be.
func (e *Engine) stopAlarm() {
	e.alarmAt, e.armLater, e.chores = 0, false, true
	e.alarm.stop()
}

// BeforeCopy comes before a long copy, during which the alarm should not fire.
func (e *Engine) BeforeCopy(bytes int) {
	const bytesPerNanosecond = 3 // through the kernel
	if e.alarmAt == 0 || e.turn.long {
		return
	}
	if left := e.alarmAt.Sub(clock.Now()); left <= 0 {
		e.alarmAt = 0
	} else if left < alarmMargin+time.Duration(bytes/bytesPerNanosecond) {
		e.stopAlarm()
	}
}

// Await counts completions that must happen promptly although no caller waits for
// them. While there are any, the frames of their topics wake the engine.
func (e *Engine) Await(topic transport.Topic, delta int) {
	e.topics.add(topic, delta)
	if delta > 0 {
		e.arm(0) // which has Unlock publish the new filter
		e.chores, e.armLater, e.polled = true, false, false
	}
}

// AwaitLazily is Await for a caller that is likely to come back and poll. While callers
// have kept doing so, the frames are left to the next one, or failing that to the alarm.
func (e *Engine) AwaitLazily(topic transport.Topic, delta int) {
	e.topics.add(topic, delta)
	if delta > 0 {
		e.arm(0)
		e.chores, e.polled = true, e.polled || !e.waking
	}
}
