package osc

import (
	"fmt"

	"github.com/weft/weft/internal/base/errs"
	"github.com/weft/weft/internal/engine"
	"github.com/weft/weft/internal/rma"
	"github.com/weft/weft/internal/transport"
	"github.com/weft/weft/proc"
)

// The rank that breaks a window tells every member. Each passes the news to those
// it is linked to, so that it comes before anything that the news leads to, such
// as that rank's freeing its part. The word of a codeBroken frame holds:
//
//	the cause's code (16 bits) | its rank (24) | the world rank that saw it (24)

// fail breaks the window because of something that this rank has seen or done.
func (w *window) fail(err error) { w.markBroken(errs.CauseOf(err), w.engine.Rank(), err, true) }

func (w *window) onBroken(from *engine.Peer, word uint64) error {
	cause, reporter := errs.Cause{Code: uint16(word >> 48), Rank: uint32(word>>24) & (1<<24 - 1)}, int(word&(1<<24-1))
	if !cause.Valid(w.engine.Size()) {
		return errBadNotice
	}
	// Only a death breaks a window that is still being made, and this rank learns of that itself.
	if w.targets != nil {
		cause, reporter = from.Weigh(cause, reporter)
		w.markBroken(cause, reporter, nil, false)
	}
	return nil
}

// markBroken breaks the window, unless it has ended. Seen is the cause as this rank saw
// it, if it did.
func (w *window) markBroken(cause errs.Cause, reporter int, seen error, tellAll bool) {
	if w.broken != nil || w.freed || w.engine.Err() != nil {
		return
	}
	err := cause.Err(reporter)
	if gone, ok := seen.(*proc.PeerError); ok { //nolint:errorlint // a wrapped one names a call that is over
		err = gone
	}
	w.broken = fmt.Errorf("the window is broken: %w", err)
	w.ended, w.postponed = w.broken, nil
	w.shutGuards()
	w.hidePart()
	w.tell(cause, reporter, tellAll)
	for _, t := range w.active {
		t.channel.Abort(w.broken)
	}
	w.comm.Break(cause, reporter)
	w.engine.Notify(&w.changed)
}

func (w *window) tell(cause errs.Cause, reporter int, all bool) {
	word := uint64(cause.Code)<<48 | uint64(cause.Rank)<<24 | uint64(reporter)
	for rank := range w.targets {
		if t := &w.targets[rank]; rank != w.comm.Rank() && (all || t.peer.Linked()) {
			rma.SendControl(t.peer, t.key, codeBroken, word, transport.Urgent)
		}
	}
}

// client is a window as the region table sees it.
type client window

func (c *client) PeerGone(p *engine.Peer) {
	w := (*window)(c)
	w.shutGuards()
	if w.comm.Group().Has(p.Rank) && !engine.Left(p.Err()) {
		w.markBroken(errs.CauseOf(p.Err()), w.engine.Rank(), p.Err(), false)
	}
	w.servePostponed() // it may have left between releasing the update lock and saying so
	w.engine.Notify(&w.changed)
}

// Closing breaks the window for the others if this rank leaves them waiting. Its
// memory stays mapped, since the program may still be using it.
func (c *client) Closing() {
	w, self := (*window)(c), c.engine.Rank()
	if w.broken == nil && w.engine.Leaving() && w.quiet() != nil {
		w.tell(errs.CauseOf(&proc.PeerError{Rank: self, Err: proc.ErrLeft}), self, true)
	}
	w.ended = proc.ErrClosed
	w.shutGuards()
	w.hidePart()
	w.unpin()
	w.engine.Notify(&w.changed)
}
