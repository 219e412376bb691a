package engine

import (
	"time"

	"github.com/weft/weft/internal/transport"
)

// Reading the clock for each frame would slow a short message by a fifth. So the frames are only
// counted, and the counts looked at this often.
const hearingInterval = time.Second

// hearing is when a peer's frames were last seen to have grown in number.
type hearing struct {
	frames, framesSeen uint32
	heardAt            time.Time
}

func (h *hearing) look(now time.Time) {
	if h.frames != h.framesSeen {
		h.framesSeen, h.heardAt = h.frames, now
	}
}

func (e *Engine) lookAtPeers() {
	e.Lock()
	defer e.Unlock()
	now := time.Now()
	for rank := range e.peers {
		e.peers[rank].look(now)
	}
	if !e.closed {
		e.listening.Reset(hearingInterval)
	}
}

// Health describes the link to the peer. The time is up to hearingInterval late.
func (p *Peer) Health() (h transport.Health) {
	if link, ok := p.link.(transport.Networked); ok {
		h = link.Health()
	}
	p.look(time.Now())
	if p.heardAt.After(h.Heard) {
		h.Heard = p.heardAt
	}
	return h
}
