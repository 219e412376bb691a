package engine

import (
	"cmp"

	"github.com/weft/weft/internal/base/clock"
	"github.com/weft/weft/internal/base/cpu"
	"github.com/weft/weft/internal/transport"
	"github.com/weft/weft/internal/transport/board"
)

// Most waits end with a neighbour's next few frames, and need none of the rest of a spin. So each
// begins with a brief one, which keeps the lock, and gives up as soon as the engine has more to do
// than watch its rings. It lasts a microsecond or two or, where ranks outnumber processors, a few
// turns on one.

const (
	firstLooks = 512
	briefTurns = 3
	// A neighbour that has a processor is awaited for so many looks before each yield.
	runningLooks = 128
)

// WaitBriefly polls the rings, and reports whether s was notified.
func (e *Engine) WaitBriefly(s *Signal) bool {
	notices := s.notices
	s.waiters++
	if e.takesTurns {
		fruitful := 0
		e.inTurns(e.rings.LastSender(), func() bool {
			if s.notices == notices && e.pollRings(1) {
				fruitful++
			}
			return s.notices != notices || fruitful == pollsPerTick
		})
	} else {
		for left := firstLooks; left > 0 && s.notices == notices && e.mayWatch() && s.notices == notices; {
			looks := firstLooks
			if e.task != nil {
				looks = looksPerAdvance
			}
			if e.pollRings(looks) {
				looks = firstLooks / pollsPerTick
			}
			left -= looks
		}
	}
	s.waiters--
	return s.notices != notices
}

func (e *Engine) pollRings(looks int) (moved bool) {
	e.notified, e.delivering = false, true
	moved = e.rings.Poll(looks)
	e.delivering = false
	if len(e.fresh)|len(e.busy) != 0 {
		e.sendAnswers()
	}
	return moved
}

// AwaitFrame waits briefly for a frame from any neighbour, and returns that one's rank or -1.
// Nothing is delivered.
func (e *Engine) AwaitFrame() (rank int) {
	rank = -1
	if e.takesTurns {
		e.inTurns(e.rings.LastSender(), func() bool {
			rank = e.rings.Await(1)
			return rank >= 0
		})
	} else if e.mayWatch() {
		rank = e.rings.Await(firstLooks)
	}
	return rank
}

// AwaitFlag waits briefly for a neighbour to raise a flag, and reports whether it has. A frame
// ends the wait too, and is not delivered.
func (e *Engine) AwaitFlag(owner *Peer, flag board.Flag) bool {
	const looksPerRingLook = 32
	if e.takesTurns {
		e.inTurns(owner.inline, func() bool { return flag.Raised() || e.rings.Await(1) >= 0 })
		return flag.Raised()
	}
	if !e.mayWatch() {
		return false
	}
	for looks := range 4 * firstLooks {
		if flag.Raised() {
			return true
		}
		if looks%looksPerRingLook == 0 && e.rings.Await(1) >= 0 {
			break
		}
	}
	return false
}

// inTurns is the brief wait, until found says so, of a rank that shares its processor. A yield costs a turn
// of each of them, so it is put off while the awaited neighbour, which may be nil, is running too.
// Two that answer each other thus keep their processors until a yield is due.
func (e *Engine) inTurns(awaited transport.Inline, found func() bool) {
	if !e.mayWatch() || found() {
		return
	}
	e.dialogue.answers++ // or else a yield forgets it
	var since clock.Time
	for turns := 0; ; {
		for looks := 0; looks < runningLooks && awaited != nil && awaited.Runs(); looks++ {
			if found() {
				return
			}
		}
		now := clock.Now()
		hasWork := !e.MayWaitBriefly() || e.taskDue || e.wanting.Load() > 0 || e.mu.hasMissed()
		if turns == briefTurns || hasWork || e.yields.Suspended(now) {
			return
		}
		since = cmp.Or(since, now)
		if !e.holdsOn(awaited, now, now.Sub(since)) {
			e.showRunning(false)
			cpu.Yield()
			e.afterYield(now)
			e.waits.total += e.yieldedAt.Sub(now)
			turns, since = turns+1, e.yieldedAt
		}
		if !e.mayWatch() || found() {
			return
		}
	}
}

// MayWaitBriefly reports whether the engine has nothing to do but watch its rings.
func (e *Engine) MayWaitBriefly() bool {
	return !e.dirty && !e.yieldDue && e.waitsBriefly && e.earlyYields == 0 && e.poller == vacant && !e.othersDue() &&
		!e.network.isDue() && e.finished == nil
}

// mayWatch begins one poll of a brief wait, if the engine allows that. It advances the task, as any poll does.
func (e *Engine) mayWatch() bool {
	if e.task != nil {
		e.advance()
	}
	if !e.MayWaitBriefly() || len(e.busy) > 0 && e.hasUnsent() {
		return false
	}
	e.watches++
	if e.watches%watchesPerClock == 0 {
		e.checkYieldDue()
	}
	if e.armed != 0 || e.wakeOnUrgent || e.topics.total > 0 {
		e.takeOver()
	}
	e.network.skips = max(e.network.skips-1, 0)
	return e.rings != nil
}
