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
// alone. The alarm ends the turn of one that does not come back, once Go has a thread to spare.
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
	turnTime = 200 * time.Microsecond
	// A long turn pays if it has so many waits, each of which would have ended a short one.
	payingWaits = 128
	// A short turn is quick if it lasts no longer than this.
	quickTime = 10 * time.Microsecond

	// A long turn that pays earns a credit of one.
	trialCredit, maxCredit, failureCost = 4, 16, 3
	minBackOff, maxBackOff              = 64, 1 << 14
)

// begin notes that a turn begins, and starts a trial if it is time.
func (t *turnPolicy) begin(now clock.Time, watches uint) {
	if t.credit == 0 && now.Sub(t.began) <= quickTime {
		t.quick++
		if t.quick > max(t.backOff, minBackOff) {
			t.credit = trialCredit
		}
	}
	t.began, t.watches = now, watches
}

// judge learns from a long turn that had so many waits.
func (t *turnPolicy) judge(waits uint) {
	switch {
	case waits >= payingWaits:
		t.credit, t.backOff = min(t.credit+1, maxCredit), t.backOff/2
	case t.credit > failureCost:
		t.credit -= failureCost
	default:
		t.backOff = min(2*max(t.backOff, minBackOff), maxBackOff)
		t.credit, t.quick = 0, -rand.N(t.backOff)
	}
}

// beginTurn starts the turn of an unparked caller that has others in line behind it. It
// reports whether they are to go on taking turns one at a time.
func (e *Engine) beginTurn(now clock.Time) bool {
	if e.ticksAlways || e.neighbours == 0 {
		return false // no answer comes quickly
	}
	t := &e.turn
	t.begin(now, e.watches)
	t.long = t.credit > 0 && e.unparked == 0
	if t.long {
		e.setAlarm(now, turnTime+turnTime/4)
	}
	return t.credit > 0
}

// checkTurn ends a long turn whose time is up.
func (e *Engine) checkTurn(now clock.Time) {
	if now.Sub(e.turn.began) > turnTime {
		e.endTurn()
	}
}

func (e *Engine) endTurn() {
	if t := &e.turn; t.long {
		t.long, e.chores = false, true
		t.judge(e.watches - t.watches)
	}
}

// othersDue reports whether a caller that must wait should let another run.
func (e *Engine) othersDue() bool { return e.unparked > 0 || !e.ready.Empty() && !e.turn.long }
