package cpu

import (
	"math/rand/v2"
	"time"

	"github.com/weft/weft/internal/base/clock"
)

// YieldInterval is how long a goroutine spins between yields of its processor.
const YieldInterval = 12 * time.Microsecond

const (
	// A thread that keeps the processor this long is computing, not waiting.
	sliceTime = 700 * time.Microsecond
	// When oversubscribed, others may also take several turns as long as this goroutine's own.
	fairTurns = 8
	// Each such loss counts as several quick returns, and enough of them stop the
	// yields for a while.
	lossWeight  = 4
	lossLimit   = 10
	suspendTime = 100 * time.Millisecond
)

// YieldPolicy is a spinning goroutine's record of yielding its processor, and what it
// learns from how soon it gets it back.
//
// If a thread that computes takes the processor, each yield costs a whole time slice.
// Sleeping serves better then, since the scheduler favours a thread that wakes.
//
// If every yield loses it briefly, another process is spinning on this processor. A
// scheduler may leave it so for a tenth of a second while another processor is
// idle, above all in a virtual machine, so one of the two moves.
type YieldPolicy struct {
	suspended clock.Time // until when there are no yields
	losses    int
	taken     int // yields in a row

	resumed clock.Time    // when the last yield came back, or zero after a sleep
	turn    time.Duration // about the longest that this goroutine has lately run between yields
}

// Slept notes that the time since the last yield has not been spent running.
func (c *YieldPolicy) Slept() { c.resumed = 0 }

// Suspended reports whether yields should not be made just now.
func (c *YieldPolicy) Suspended(now clock.Time) bool { return now < c.suspended }

// Yield yields the processor, and returns the time afterwards. Oversubscribed says that others
// are expected to take it.
func (c *YieldPolicy) Yield(before clock.Time, oversubscribed bool) clock.Time {
	Yield()
	now := clock.Now()
	away := now.Sub(before)
	if oversubscribed && c.resumed != 0 {
		c.turn = max(c.turn-c.turn/16, before.Sub(c.resumed))
	}
	c.resumed = now
	if away < sliceTime+fairTurns*c.turn {
		c.losses = max(c.losses-1, 0)
	} else {
		c.losses += lossWeight
	}
	if c.losses >= lossLimit {
		c.losses, c.suspended = lossLimit-lossWeight, now+clock.Time(suspendTime)
	}
	if oversubscribed || away < YieldInterval/2 || away >= sliceTime {
		c.taken = 0
	} else {
		c.taken++
	}
	if c.taken > 3 && rand.N(4) == 0 { // at random, so that both do not
		c.taken = 0
		Move()
	}
	return now
}
