package pt2pt

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"github.com/weft/weft/internal/base/errs"
	"github.com/weft/weft/internal/base/list"
	"github.com/weft/weft/internal/engine"
	"github.com/weft/weft/internal/transport"
)

// A label is all that a receiver knows of a message but its body.
type label struct {
	envelope  envelope
	from      *peerState
	size      int64
	lead      uint64 // of its header if it is eager; with the signature, a collective's digest
	signature uint32
	id        uint32 // of an offer
	offered   bool
}

// A message has arrived before its receive.
type message struct {
	label
	body  []byte // in a receive block; none if offered
	block *block

	arrival list.Node[*message]
	exact   list.Node[entry[message]]
	wild    *[patterns - 1]list.Node[entry[message]]
}

// messageOverhead is the credit that a message costs besides its body, so that
// credit also bounds the number of records.
const messageOverhead = 128

func charge(size int) int { return size + messageOverhead }

func (l *label) read(from *peerState, h *engine.Header) {
	l.envelope = envelope{h.Scope, int32(from.Rank), int32(h.Place>>32) & MaxTag}
	l.from, l.signature, l.lead = from, uint32(h.Place), h.Short().Lead
}

func (ep *Endpoint) onEager(from *engine.Peer, h *engine.Header, body []byte) error {
	p := &ep.peers[from.Rank]
	p.spent += charge(len(body))
	if p.spent > ep.terms.Credit || len(body) > ep.terms.EagerBytes {
		return errors.New("an eager message beyond its credit")
	}
	p.arrivedCount++
	l := label{size: int64(len(body))}
	l.read(p, h)
	if ep.arrive(&l, body) {
		p.freeCredit(len(body))
	}
	return nil
}

func (ep *Endpoint) onOffer(from *engine.Peer, h *engine.Header, body []byte) error {
	l, eager := label{size: int64(h.Size), id: h.ID, offered: true}, *h
	eager.Kind, eager.ID = engine.KindEager, 0
	if len(body) >= idBytes {
		eager.ID = binary.LittleEndian.Uint32(body)
	}
	l.read(&ep.peers[from.Rank], &eager)
	if h.Size > math.MaxInt64 || l.from.offers[l.id] != nil || l.from.receives[l.id] != nil {
		return errors.New("an offer of an impossible size, or made twice")
	}
	l.from.arrivedCount++
	ep.arrive(&l, nil)
	return nil
}

// arrive gives a message to the earliest receive that fits and reports true, or keeps it.
func (ep *Endpoint) arrive(l *label, body []byte) bool {
	for o := ep.earliestPosted(l.from, l.envelope); o != nil; o = ep.earliestPosted(l.from, l.envelope) {
		o.queue.remove(o)
		if o.admit(l) {
			o.take(l, body)
			return true
		}
	}
	if ep.unwanted(l.envelope) != nil {
		return true
	}
	m := ep.unexpected.spare.GetOrNew()
	m.label = *l
	ep.blocks.store(m, body, &ep.unexpected.arrivals)
	ep.unexpected.add(m)
	if m.offered {
		p := m.from
		if p.offers == nil {
			p.offers = map[uint32]*message{}
		}
		p.offers[m.id] = m
	}
	if len(ep.probes) > 0 {
		ep.answerProbes(m)
	}
	return false
}

// forget removes a waiting message, and gives back what it held.
func (ep *Endpoint) forget(m *message) {
	ep.unexpected.remove(m)
	if m.offered {
		delete(m.from.offers, m.id)
	} else {
		ep.blocks.release(m)
		m.from.freeCredit(len(m.body))
	}
}

// discard forgets the waiting messages that nothing will receive.
func (ep *Endpoint) discard(unwanted func(*message) bool) {
	for m := range ep.unexpected.arrivals.All() {
		if unwanted(m) {
			ep.forget(m)
		}
	}
}

// freeCredit frees the credit of a consumed message. That goes back a quarter of the
// whole at a time, so that few frames carry it and the sender seldom runs dry.
func (p *peerState) freeCredit(size int) {
	p.freed += charge(size)
	if p.freed >= p.returnAt {
		p.returnCredit()
	}
}

func (p *peerState) returnCredit() {
	p.Post(&engine.Header{Kind: engine.KindCredit, Size: uint64(p.freed)}, nil, transport.Mergeable)
	p.spent, p.freed = p.spent-p.freed, 0
}

func (ep *Endpoint) onCredit(from *engine.Peer, h *engine.Header, _ []byte) error {
	p := &ep.peers[from.Rank]
	if h.Size > uint64(math.MaxInt32-p.credit) {
		return errors.New("more credit than any rank grants")
	}
	p.credit += int(h.Size)
	return nil
}

func (ep *Endpoint) onWithdraw(from *engine.Peer, h *engine.Header, _ []byte) error {
	p := &ep.peers[from.Rank]
	if m := p.offers[h.ID]; m != nil {
		ep.forget(m)
	} else if o := p.receives[h.ID]; o != nil {
		o.abandon(fmt.Errorf("%w: the sender withdrew its message", errs.ErrCanceled))
	}
	return nil
}
