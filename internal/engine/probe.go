package engine

import (
	"errors"
	"math"
	"time"

	"github.com/weft/weft/internal/transport"
)

// A probe and its answer show that a path carries long packets both ways. A witness answers a
// probe itself, and also passes it on to its target and the target's answer back.
//
// Probe frame: Scope is the rank that asks, and Place the target. Code is 1 in an answer, whose
// ID is then the target's count of disputes and Size its lag in milliseconds. The body is padding.

const codeAnswer = 1

// padding is longer than a jumbo packet.
var padding [16 << 10]byte

func (p *Peer) paddingBytes() int { return min(len(padding), p.Limits.Frame) }

func (p *Peer) sendProbe(h Header) {
	h.Kind = kindProbe
	p.Post(&h, padding[:p.paddingBytes()], transport.Urgent)
}

func (p *Peer) probe(asker, target int) {
	p.sendProbe(Header{Scope: uint64(asker), Place: uint64(target)})
}

// probeAll has each link to another host either bring an answer or time out.
func (e *Engine) probeAll() {
	for rank := range e.peers {
		if p := &e.peers[rank]; p.remote && p.present() && !p.probed {
			p.probed = true
			p.probe(e.Rank(), rank)
		}
	}
}

func (e *Engine) onProbe(from *Peer, h *Header, body []byte) error {
	if max(h.Scope, h.Place) >= uint64(len(e.peers)) || h.Scope == h.Place || h.Code > codeAnswer || from.remote && len(body) < from.paddingBytes() {
		return errors.New("a probe that is not between two ranks, or lacks its padding")
	}
	self, asker, target := &e.peers[e.Rank()], &e.peers[h.Scope], &e.peers[h.Place]
	switch {
	case h.Code != codeAnswer && asker != self:
		from.sendProbe(Header{Code: codeAnswer, ID: uint32(e.disputes()), Scope: h.Scope, Place: uint64(self.Rank), Size: uint64(e.lag().Milliseconds())})
		if from == asker && target != self {
			target.probe(asker.Rank, target.Rank)
		} else if from != asker && e.trials[asker] == nil {
			e.probeAll() // to learn of every dispute, unless the link to the asker forms from this end
		}
	case h.Code == codeAnswer && asker == self:
		e.onAnswer(from, target, h)
	case h.Code == codeAnswer && from == target:
		asker.sendProbe(*h)
	}
	return nil
}

func (e *Engine) lag() time.Duration {
	if m, ok := e.network.mesh.(transport.Lagging); ok {
		return m.Lag()
	}
	return 0
}

func (e *Engine) onAnswer(from, target *Peer, h *Header) {
	if from.remote {
		if from.probed {
			e.evictSeceded()
		}
		e.answers, from.probed = e.answers+1, false
		e.endDispute(from)
	}
	t := e.trials[target]
	if t == nil {
		return
	}
	if t.passed == 0 {
		e.probeAll() // it is a dispute, and there may be others
	}
	if t.passedAt != t.rounds {
		t.passed, t.passedAt = t.passed+1, t.rounds
	}
	t.disputes, t.lag = int(min(h.ID, math.MaxInt32)), max(t.lag/2, transport.StatedLag(h.Size))
}
