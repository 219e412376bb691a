package osc

import (
	"errors"

	"github.com/weft/weft/internal/engine"
	"github.com/weft/weft/internal/rma"
)

// The codes of a window's Control frames, and what their word holds.
const (
	codePost = iota
	codeComplete
	codeLock     // the kind; the reply is the grant
	codeAbandon  // the kind; the origin has stopped waiting, and may have been granted
	codeUnlock   // the kind
	codeReleased // a neighbour has freed the lock through its word, and saw a queue
	codeBroken   // the cause; see broken.go

	// These have no word; see postponed.go.
	codeUpdatable // the update lock is no longer held alone
	codePause     // the sender keeps too many of the receiver's updates, and wants no more
	codeResume    // it has served them
)

// controller is a window as its peers' Control frames see it.
type controller window

var errBadNotice = errors.New("a notice that does not fit the window's state")

func (c *controller) Control(from *engine.Peer, h *engine.Header) error {
	w := (*window)(c)
	switch {
	case h.Code == codeBroken:
		return w.onBroken(from, h.Place)
	case w.targets == nil || !w.comm.Group().Has(from.Rank):
		return errBadNotice
	case w.broken != nil:
		return nil
	case h.Code >= codeComplete && h.Code <= codeUnlock && w.postponed[from] != nil:
		return (*postponer)(w).Postpone(from, h, nil) // these follow the origin's operations
	case (h.Code == codeUnlock || h.Code == codeComplete) && w.region.Moving(from):
		// The first of two steps. The origin's last long transfer takes the second.
		if w.held == nil {
			w.held = map[*engine.Peer][]engine.Header{}
		}
		w.held[from] = append(w.held[from], *h)
		return nil
	}
	return w.applyNotice(from, h)
}

func (c *controller) Drained(origin *engine.Peer) {
	w, notices := (*window)(c), c.held[origin]
	delete(c.held, origin)
	if err := origin.Err(); err != nil && !engine.Left(err) {
		return // one that has left closed its epoch first, or else broke the window
	}
	for i := 0; i < len(notices) && w.broken == nil && w.engine.Err() == nil; i++ {
		if err := w.applyNotice(origin, &notices[i]); err != nil {
			w.fail(err)
		}
	}
}

func (w *window) applyNotice(from *engine.Peer, h *engine.Header) error {
	t, kind := &w.targets[w.comm.Group().Rank(from.Rank)], Shared
	if h.Place == uint64(Exclusive) {
		kind = Exclusive
	}
	switch h.Code {
	case codePost:
		t.posts++
		w.engine.Notify(&w.changed)
	case codeComplete:
		t.completes++
		w.engine.Notify(&w.changed)
	case codeLock:
		if w.queue.waiting.Len() >= len(w.targets) {
			return errBadNotice
		}
		w.queue.join(lockRequest{from, h.ID, kind})
	case codeAbandon, codeUnlock:
		if h.Code == codeUnlock || !w.queue.withdraw(from) {
			if wasHeld, _ := w.queue.word.release(kind); !wasHeld {
				return errBadNotice
			}
		}
		if rma.WantsReply(h) {
			rma.Reply(from, h.ID, nil)
		}
		w.queue.grant()
	case codeReleased:
		w.queue.grant()
	case codeUpdatable:
		w.servePostponed()
	case codePause, codeResume:
		if t.channel == nil {
			return errBadNotice
		}
		t.channel.Pause(h.Code == codePause)
	default:
		return errBadNotice
	}
	return nil
}
