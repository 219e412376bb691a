package cpu

import (
	"math/rand/v2"
	"time"

	"github.com/weft/weft/internal/base/clock"
)

// YieldInterval is how long a goroutine spins between yields of a processor that
// nobody else seems to want.
const YieldInterval = 12 * time.Microsecond

const (
	// A yield that takes this much longer than an empty system call has let another run.
	switchTime = time.Microsecond
	// The processor is contended from so many such yields in a row, until so many others.
	contendedAfter = 2
	freeAfter      = 16

	// A thread that keeps the processor this long is computing, not waiting.
	sliceTime = 700 * time.Microsecond
	// Among too many ranks, others may also take several turns as long as this one's own.
	fairTurns = 8
	// And each beyond a few may take as long as one that has slept. Otherwise a crowd that has
	// once been delayed would sleep for ever, at fifty times the cost.
	smallCrowd = 4
	wakingTime = 400 * time.Microsecond
	// Longer rounds of such turns count as this long.
	maxRoundTime = time.Millisecond
	// Each such loss counts as several quick returns, and enough of them stop the yields
	// for a while. That is brief at first, since a phase of computing may just have ended.
	lossWeight     = 4
	lossLimit      = 10
	minSuspendTime = 2 * time.Millisecond
	maxSuspendTime = 100 * time.Millisecond
	// They also resume when so many sleeps come so much faster than while they were last stopped.
	// The program has then gone on to other work, whose waits are short.
	burstSleeps = 8
	burstFactor = 4

	// The bounds of the pause after a move to another processor.
	minMovePause = 100 * time.Microsecond
	maxMovePause = 100 * time.Millisecond

	// Ranks that keep a processor no longer than this spread themselves out, at most so often.
	shortTurnTime  = 25 * time.Microsecond
	minSpreadPause = time.Millisecond
)

// YieldPolicy is what a spinning goroutine learns from how soon it gets its processor
// back after yielding it. Its zero value expects nobody else to want that.
//
// If others take it and soon give it back, they are waiting too, and all do best to
// yield after every poll.
//
// If a thread that computes takes it, each yield costs a whole time slice. Sleeping
// serves better then, since the scheduler favours a thread that wakes.
//
// A scheduler may leave two spinning processes on one processor for a tenth of a second
// while another is idle, above all in a virtual machine, so one of the two moves.
type YieldPolicy struct {
	contended   bool
	taken, free int // yields in a row that another thread took, or that none did

	suspended   clock.Time // until when there are no yields
	suspendTime time.Duration
	losses      int
	sleeps      sleepRate
	resumed     clock.Time    // when the last yield came back, or zero after a sleep
	turn        time.Duration // about the longest that this goroutine has lately run between yields
	round       time.Duration // about the longest that others which wait too have lately kept the processor

	mayMoveAt clock.Time
	movePause time.Duration
}

// A sleepRate counts the sleeps of a suspension.
type sleepRate struct {
	count      int
	since      clock.Time
	burstSince clock.Time
	earlierGap time.Duration // the mean time between those of the suspension before
}

// NewYieldPolicy returns a policy that starts with the given expectation.
func NewYieldPolicy(contended bool) YieldPolicy { return YieldPolicy{contended: contended} }

// Contended reports whether others have lately wanted the processor.
func (p *YieldPolicy) Contended() bool { return p.contended }

// Round returns how long a rank may have to wait for its turn on a contended processor.
func (p *YieldPolicy) Round() time.Duration {
	if !p.contended {
		return 0
	}
	return p.round
}

// Slept notes that the rank has just been woken.
func (p *YieldPolicy) Slept(now clock.Time) {
	p.resumed = 0
	if !p.Suspended(now) {
		return
	}
	s := &p.sleeps
	s.count++
	if s.count%burstSleeps != 0 {
		return
	}
	if now.Sub(s.burstSince)*burstFactor < s.earlierGap*burstSleeps {
		p.suspended = now
	}
	s.burstSince = now
}

// Suspended reports whether yields should not be made just now.
func (p *YieldPolicy) Suspended(now clock.Time) bool { return now < p.suspended }

// Returned learns from a yield that lasted from before until now. Crowd is how many ranks
// each processor has if those which may be awake outnumber them, and otherwise zero.
func (p *YieldPolicy) Returned(before, now clock.Time, crowd int) {
	away, oversubscribed := now.Sub(before), crowd > 0
	queueing := time.Duration(max(crowd-smallCrowd, 0)) * wakingTime
	if oversubscribed && p.resumed != 0 {
		p.turn = max(p.turn-p.turn/16, before.Sub(p.resumed))
	}
	p.resumed = now
	if away < sliceTime+fairTurns*p.turn+queueing {
		p.losses, p.round = max(p.losses-1, 0), max(p.round-p.round/64, min(away, maxRoundTime+queueing))
	} else {
		p.losses += lossWeight
	}
	if p.losses == 0 {
		p.suspendTime = 0
	} else if p.losses >= lossLimit {
		p.suspend(before, now)
	}

	if away < switchTime+syscallTime() {
		p.taken, p.free = 0, min(p.free+1, freeAfter)
		if p.free == freeAfter {
			p.contended, p.movePause = false, 0
		}
		return
	}
	p.taken, p.free = min(p.taken+1, freeAfter), 0
	p.contended = p.contended || p.taken >= contendedAfter
	if p.taken > 3 && !oversubscribed && away < sliceTime && now >= p.mayMoveAt && rand.N(4) == 0 { // at random, so that both do not
		// If moving does not help, every processor is wanted.
		p.movePause = min(max(2*p.movePause, minMovePause), maxMovePause)
		p.taken, p.mayMoveAt = 0, now+clock.Time(p.movePause)
		moveAway()
	}
}

// suspend stops the yields, and for longer each time unless they have fared well in between.
func (p *YieldPolicy) suspend(before, now clock.Time) {
	if before.Sub(p.suspended) > maxSuspendTime {
		p.suspendTime = 0
	}
	p.sleeps = sleepRate{since: now, burstSince: now, earlierGap: p.suspended.Sub(p.sleeps.since) / time.Duration(p.sleeps.count+1)}
	p.suspendTime = min(max(4*p.suspendTime, minSuspendTime), maxSuspendTime)
	p.losses, p.suspended = lossLimit-lossWeight, now+clock.Time(p.suspendTime)
}

// Spread is for a rank among more than there are processors, which has been away from before until
// now. While they only wait for each other, the processor with the most sets the pace, and a
// scheduler lets five and three pass for even. So each goes to its own place.
func (p *YieldPolicy) Spread(before, now clock.Time, s *Share) {
	if now < p.mayMoveAt || now.Sub(before) > shortTurnTime*time.Duration(s.Ranks)/time.Duration(s.usable()) {
		return
	}
	if moveTo(s.Home(), s.Processors) {
		p.movePause = min(2*p.movePause, maxMovePause) // the scheduler may have its reasons
	} else {
		p.movePause /= 2
	}
	p.movePause = max(p.movePause, minSpreadPause)
	p.mayMoveAt = now + clock.Time(p.movePause)
}
