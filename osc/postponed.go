package osc

import (
	"bytes"

	"github.com/weft/weft/internal/engine"
	"github.com/weft/weft/internal/rma"
	"github.com/weft/weft/internal/transport"
)

// A handler cannot wait for a neighbour that holds the update lock alone and is not running.
// So it postpones the update, and with it all from the same origin that must not overtake it:
// later updates, flushes, and the notices that end an epoch or ask for a lock. The holder sends
// codeUpdatable when it lets go. If it dies instead, the window breaks and they are dropped.

// A backlog is the postponed frames of one origin, in order.
type backlog struct {
	frames []postponedFrame
	bytes  int
}

type postponedFrame struct {
	header engine.Header
	body   []byte
}

const (
	// pauseBytes is the size of a backlog at which its origin is asked to keep further updates.
	pauseBytes = 256 << 10
	frameBytes = 64 // what a frame counts for besides its body
)

func (b *backlog) paused() bool { return b.bytes >= pauseBytes }

// postponer is a window as the handlers of updates see it.
type postponer window

// Postponing has a broken window drop updates at once, since the lock's holder may be dead.
func (p *postponer) Postponing(origin *engine.Peer) bool {
	return p.broken != nil || len(p.postponed) > 0 && p.postponed[origin] != nil
}

func (p *postponer) Postpone(from *engine.Peer, h *engine.Header, body []byte) error {
	w := (*window)(p)
	switch {
	case !w.comm.Group().Has(from.Rank):
		return errBadNotice
	case w.broken != nil:
		return nil
	case w.postponed == nil:
		w.postponed = map[*engine.Peer]*backlog{}
		if !w.region.Updates.SetPostponed() {
			w.tellPeer(w.engine.Peer(w.engine.Rank()), codeUpdatable)
		}
	}
	b := w.postponed[from]
	if b == nil {
		b = new(backlog)
		w.postponed[from] = b
	}
	wasPaused := b.paused()
	b.frames, b.bytes = append(b.frames, postponedFrame{*h, bytes.Clone(body)}), b.bytes+frameBytes+len(body)
	if b.paused() && !wasPaused {
		w.tellPeer(from, codePause)
	}
	return nil
}

// servePostponed serves the postponed frames as if they had just come. If the notice that
// leads here is a stale one, some may be postponed again.
func (w *window) servePostponed() {
	all := w.postponed
	if all == nil {
		return
	}
	w.postponed = nil
	for origin, b := range all {
		if b.paused() {
			w.tellPeer(origin, codeResume)
		}
		for i := 0; i < len(b.frames) && w.broken == nil; i++ {
			if err := w.table.Serve(origin, &b.frames[i].header, b.frames[i].body); err != nil {
				w.fail(err)
			}
		}
	}
	if w.postponed == nil {
		w.region.Updates.ClearPostponed()
	}
	w.engine.Notify(&w.changed)
}

// tellPeer sends a member a notice that has no word, outside any channel.
func (w *window) tellPeer(p *engine.Peer, code uint16) {
	rma.SendControl(p, w.targets[w.comm.Group().Rank(p.Rank)].key, code, 0, transport.Urgent)
}

// lost returns how a member has gone, once no notice of its is still to be served.
func (w *window) lost(p *engine.Peer) error {
	if w.postponed[p] != nil {
		return nil
	}
	return p.Err()
}
