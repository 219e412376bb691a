package pt2pt

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/weft/weft/internal/base/errs"
	"github.com/weft/weft/internal/base/list"
	"github.com/weft/weft/internal/engine"
	"github.com/weft/weft/internal/transport/onecopy"
)

// A label is all that a receiver knows of a message but its body.
type label struct {
	envelope  envelope
	from      *peerState
	size      int64
	lead      uint64 // of its header if it is eager; with the signature, a collective's digest
	signature uint32
	id        uint32 // of an offer
	number    uint64 // its place among all that have arrived
	serial    uint64 // and among the program's from its sender, if the rank is observed
	form      form
	ticket    onecopy.Ticket // of an offer, if it has one
}

// A form says where a message's body is.
type form uint8

const (
	eager    form = iota // here, on credit
	offer                // with its sender
	arriving             // on its way to a receive that has given up
	saved                // here, having been on its way
)

// A message has arrived before its receive.
type message struct {
	label
	body  []byte // in a receive block if it is eager
	block *block

	arrival list.Node[*message]
	exact   list.Node[entry[message]]
	wild    *[patterns - 1]list.Node[entry[message]]
}

func (l *label) read(from *peerState, h *engine.Header) {
	l.envelope = envelope{h.Scope, int32(from.Rank), int32(h.Place>>32) & MaxTag}
	l.from, l.signature, l.lead = from, uint32(h.Place), h.Short().Lead
	from.ep.arrivals++
	l.number, l.serial = from.ep.arrivals, from.numberArrival(h.Scope)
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
	if ep.arrive(&l, body) == nil {
		p.freeCredit(len(body))
	}
	return nil
}

func (ep *Endpoint) onOffer(from *engine.Peer, h *engine.Header, body []byte) error {
	l, asEager := label{size: int64(h.Size), id: h.ID, form: offer}, *h
	asEager.Kind, asEager.ID = engine.KindEager, 0
	if len(body) >= idBytes {
		asEager.ID = binary.LittleEndian.Uint32(body)
	}
	if h.ID&onecopy.TicketBit != 0 && from.Neighbour {
		l.ticket = onecopy.Ticket(h.ID)
	}
	l.read(&ep.peers[from.Rank], &asEager)
	if h.Size > math.MaxInt64 || l.from.offers.Get(l.id) != nil || l.from.receives.Get(l.id) != nil {
		return errors.New("an offer of an impossible size, or made twice")
	}
	ep.arrive(&l, nil)
	return nil
}

// arrive gives a message to the earliest receive that fits, or drops it if it is unwanted.
// Otherwise it keeps it, and returns its record.
func (ep *Endpoint) arrive(l *label, body []byte) *message {
	for o := ep.earliestPosted(l.from, l.envelope); o != nil; o = ep.earliestPosted(l.from, l.envelope) {
		o.unpost()
		if o.admit(l) {
			o.take(l, body)
			return nil
		}
	}
	ep.checker.unmatched(l)
	if reason := ep.unwanted(l.envelope); reason != nil {
		l.refuse(reason)
		l.dropFlow()
		return nil
	}
	m := ep.unexpected.spare.GetOrNew()
	m.label = *l
	ep.blocks.store(m, body, &ep.unexpected.arrivals)
	ep.unexpected.add(m)
	if m.form == offer {
		m.from.offers.Put(m.id, m)
	}
	if ep.probes.count > 0 {
		ep.answerProbes(m)
	}
	return m
}

// release removes a waiting message for a receive to take, and gives back what it held.
func (ep *Endpoint) release(m *message) {
	ep.unexpected.remove(m)
	switch m.form {
	case eager:
		ep.blocks.release(m)
		m.from.freeCredit(len(m.body))
	case offer:
		m.from.offers.Delete(m.id)
	case arriving, saved:
		m.body = nil
	}
}

// forget drops a waiting message, and gives back what it held. Its sender is not told.
func (ep *Endpoint) forget(m *message) {
	ep.release(m)
	m.dropFlow()
}

// discard forgets the waiting messages that nothing will receive, and ends the program's
// sends that wait for one of them.
func (ep *Endpoint) discard(unwanted func(*message) bool) {
	for m := range ep.unexpected.arrivals.All() {
		if unwanted(m) {
			m.refuse(ep.unwanted(m.envelope))
			ep.forget(m)
		}
	}
	for _, p := range slices.Backward(ep.starved) { // one that is answered leaves
		p.solicitUnwanted()
	}
}

func (ep *Endpoint) onWithdraw(from *engine.Peer, h *engine.Header, _ []byte) error {
	p := &ep.peers[from.Rank]
	if m := p.offers.Get(h.ID); m != nil {
		ep.checker.accountFor(p, m.serial)
		ep.forget(m)
	} else if in := p.receives.Get(h.ID); in != nil {
		ep.checker.accountFor(p, in.serial)
		in.fail(errWithdrawn)
	}
	return nil
}

var errWithdrawn = fmt.Errorf("%w: the sender withdrew its message", errs.ErrCanceled)
