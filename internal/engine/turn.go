package engine

import (
	"math/rand/v2"
	"time"

	"github.com/weft/weft/internal/base/clock"
)

// A caller that must wait normally parks as soon as another can run. But a change of
// goroutine takes as long as several answers from a neighbour, and Go wakes an idle thread
// for each, which takes a processor from some rank. So while callers change in quick
// succession, each is tried with a long turn, in which it calls and waits as if it were
// alone. The alarm ends the turn of one that does not come back.
//
// That pays only if the peer does not do the same for another of its goroutines. So trials
// come at random, and a rank whose turns have paid outlasts one that is only trying.
type turnPolicy struct {
	long    bool // the present turn is
	began   clock.Time
	watches uint // the engine's count at that time

	credit  int // turns are long while there is any
	quick   int // quick changes since the last trial
	backOff int // how many of them the next waits for
}

const (
	turnTime = 90 * time.Microsecond
	// A long turn pays if it has so many waits, each of which would have ended a short one.
	payingWaits = 64
	// A short turn is quick if it lasts no longer than this.
	quickTime = 10 * time.Microsecond

	// A long turn that pays earns a credit of one.
	trialCredit, maxCredit, failureCost = 4, 16, 3
	minBackOff, maxBackOff              = 64, 1 << 14
)

// next learns from the last turn, and reports whether the one that begins is to be long.
func (t *turnPolicy) next(now clock.Time, watches uint) bool {
	switch {
	case t.credit > 0 && watches-t.watches >= payingWaits:
		t.credit, t.backOff = min(t.credit+1, maxCredit), t.backOff/2
	case t.credit > failureCost:
		t.credit -= failureCost
	case t.credit > 0:
		t.backOff = min(2*max(t.backOff, minBackOff), maxBackOff)
		t.credit, t.quick = 0, -rand.N(t.backOff)
	case now.Sub(t.began) > quickTime:
	case t.quick < max(t.backOff, minBackOff):
		t.quick++
	default:
		t.credit = trialCredit
	}
	t.began, t.watches = now, watches
	return t.credit > 0
}

// beginTurn starts the turn of an unparked caller that has others in line behind it, and
// reports whether it is long.
func (e *Engine) beginTurn(now clock.Time) bool {
	e.turn.long = false
	if !e.ticksAlways && e.turn.next(now, e.watches) {
		e.keepAlarm(now, alarmTime)
		e.turn.long = true
	}
	return e.turn.long
}

// checkTurn ends a long turn whose time is up.
func (e *Engine) checkTurn(now clock.Time) {
	if e.turn.long && now.Sub(e.turn.began) > turnTime {
		e.endTurn()
	}
}

func (e *Engine) endTurn() { e.turn.long, e.chores = false, true }

// othersDue reports whether a caller that must wait should let another run.
func (e *Engine) othersDue() bool { return e.unparked > 0 || !e.ready.Empty() && !e.turn.long }
