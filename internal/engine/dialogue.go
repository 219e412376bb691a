package engine

import (
	"time"

	"github.com/weft/weft/internal/base/clock"
	"github.com/weft/weft/internal/transport"
)

// Two ranks that answer each other are several times as fast while both have a processor. Among more
// ranks than processors that rarely happens if each yields as soon as the other is not running. So
// the ranks of every other processor hold on to theirs for a moment, until the partner's turn comes.
// A rank does so ever less often unless a run of answers follows.

const (
	// A neighbour that is running answers within this long, or is busy with something else.
	answerTime = 2 * time.Microsecond
	// A rank holds on for this long for each rank that a processor has.
	holdTime = 4 * time.Microsecond
	// So many answers between two yields have repaid that.
	runOfAnswers = 8
	// After a hold that has not paid, at most so many turns pass without one.
	maxHoldPause = 255
)

// A dialogue is what a rank that takes turns knows about holding on to its processor.
type dialogue struct {
	answers int  // that it has waited for in this turn
	held    bool // in this turn
	pause   int  // in turns
	skips   int  // those of them that are left
}

func (d *dialogue) endTurn() {
	switch {
	case d.answers >= runOfAnswers:
		d.pause, d.skips = 0, 0
	case d.held:
		d.pause = min(2*d.pause+1, maxHoldPause)
		d.skips = d.pause - 1
	default:
		d.skips = max(d.skips-1, 0)
	}
	d.answers, d.held = 0, false
}

// holdsOn reports whether a rank that takes turns, and has spun for so long, keeps its
// processor for a neighbour, which may be nil.
func (e *Engine) holdsOn(awaited transport.Inline, now clock.Time, spun time.Duration) bool {
	d, share := &e.dialogue, &e.cfg.Processors
	if d.skips > 0 || awaited == nil || now.Sub(e.yieldedAt) > pairTime || spun > holdTime*time.Duration(share.Crowd()) {
		return false
	}
	holds := awaited.Runs() || share.Home()%2 == 0 && share.Crowd() < share.Ranks
	d.held = d.held || holds
	return holds
}

// expectsAnswer is holdsOn for a spin, in which a rank always waits a little for a neighbour that runs.
func (e *Engine) expectsAnswer(now clock.Time, spun time.Duration) bool {
	if !e.takesTurns || now.Sub(e.yieldedAt) > pairTime {
		return false
	}
	sender := e.rings.LastSender()
	return sender != nil && spun <= answerTime && sender.Runs() || e.holdsOn(sender, now, spun)
}
