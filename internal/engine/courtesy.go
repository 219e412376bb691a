package engine

import (
	"math/rand/v2"
	"time"

	"github.com/weft/weft/internal/clock"
	"github.com/weft/weft/internal/cpu"
)

const (
	// A thread that keeps the processor this long is computing, not waiting.
	sliceTime = 700 * time.Microsecond
	// Each such loss counts as several quick returns, and enough of them stop the
	// offers for a while.
	lossWeight  = 4
	lossLimit   = 10
	suspendTime = 100 * time.Millisecond
)

// courtesy is a spinning rank's offers of its processor, and what it learns from
// how soon it gets it back.
//
// If a thread that computes takes the offers, each costs a whole time slice.
// Sleeping serves better then, since the scheduler favours a thread that wakes.
//
// If every offer is taken briefly, another rank is spinning on this processor. A
// scheduler may leave it so for a tenth of a second while another processor is
// idle, above all in a virtual machine, so one of the two moves.
type courtesy struct {
	suspended clock.Time // until when no offers are made
	losses    int
	taken     int // offers in a row
}

// yield makes an offer, and returns the time afterwards.
func (c *courtesy) yield(before clock.Time, crowded bool) clock.Time {
	cpu.Yield()
	now := clock.Now()
	away := now.Sub(before)
	if away < sliceTime {
		c.losses = max(c.losses-1, 0)
	} else if c.losses += lossWeight; c.losses >= lossLimit {
		c.losses, c.suspended = lossLimit-lossWeight, now+clock.Time(suspendTime)
	}
	if crowded || away < yieldTime/2 || away >= sliceTime {
		c.taken = 0
	} else if c.taken++; c.taken > 3 && rand.N(4) == 0 { // at random, so that both do not
		c.taken = 0
		cpu.Move()
	}
	return now
}
