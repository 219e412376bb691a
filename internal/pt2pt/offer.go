package pt2pt

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/weft/weft/internal/base/errs"
	"github.com/weft/weft/internal/engine"
	"github.com/weft/weft/internal/transport"
	"github.com/weft/weft/internal/transport/onecopy"
)

// This file is the sender's half of a rendezvous, and inbound.go the receiver's.

const idBytes = 4

// offerKey returns the key of a send among those offered to its peer.
func offerKey(id uint32) envelope { return envelope{tag: int32(id)} }

// tryOffer offers a message, given its eager header, and reports whether the link had room.
func (p *peerState) tryOffer(o *op, h *engine.Header, flags transport.SendFlags) bool {
	body := p.ep.offerBody[:0]
	if h.ID != 0 {
		body = binary.LittleEndian.AppendUint32(body, h.ID)
	}
	o.id = uint32(o.expose(p))
	for o.id == 0 || p.sends.oldest(offerKey(o.id)) != nil {
		o.retract()
		o.id = p.NewID() &^ onecopy.TicketBit
	}
	h.Kind, h.ID, h.Size = engine.KindOffer, o.id, uint64(o.buf.Len())
	sent := p.TrySend(h, body, flags|transport.Urgent)
	if !sent {
		o.retract()
	}
	return sent
}

func (ep *Endpoint) onAccept(from *engine.Peer, h *engine.Header, _ []byte) error {
	o := ep.peers[from.Rank].sends.oldest(offerKey(h.ID))
	if o == nil {
		return nil // withdrawn meanwhile
	}
	if o.stage == sending && o.flowsInPart() {
		from.Stop(o.out) // the receiver has all of that flow, though the link has yet to say so
	}
	if o.stage != offered || h.Size > uint64(o.buf.Len()) {
		return errors.New("it accepts what was not offered")
	}
	o.retract()
	o.extend()
	if o.out == nil {
		o.out = new(engine.Outflow)
	}
	o.stage, *o.out = sending, engine.Outflow{ID: o.id, Message: true, Data: o.buf, Size: int(h.Size), Owner: o}
	if o.flowsInPart() {
		o.out.Last = transport.Urgent
	}
	from.Schedule(o.out)
	return nil
}

// flowsInPart reports whether a send must outlast its flow, because the receive that has
// accepted part of the message may give up, and leave all of it to another.
func (o *op) flowsInPart() bool { return o.call == nil && o.out.Size < o.buf.Len() }

// Flowed implements engine.FlowOwner for a send.
func (o *op) Flowed() {
	inPart := o.flowsInPart()
	o.stage, *o.out = offered, engine.Outflow{}
	if !inPart {
		o.succeed()
	}
}

// succeed completes a send that has been offered.
func (o *op) succeed() {
	p := o.peer()
	p.sends.remove(&o.node)
	p.sentCount++
	o.finish(nil)
}

// endOffer forgets a send's offer and stops its flow, unless that is too far on its way.
// Then the send has succeeded, and it returns false.
func (o *op) endOffer() bool {
	p := o.peer()
	if o.retract() {
		p.SentInline(o.buf.Len())
		o.succeed()
		return false
	}
	if o.stage == sending {
		if p.Err() == nil && !p.Stop(o.out) && o.stage == done {
			return false
		}
		*o.out = engine.Outflow{}
	}
	p.sends.remove(&o.node)
	return true
}

func (p *peerState) withdraw(id uint32) {
	if p.ep.Engine.Err() == nil { // or else the goodbye says it all
		p.Post(&engine.Header{Kind: engine.KindWithdraw, ID: id}, nil, transport.Urgent)
	}
}

// A refusal says why an offer is wanted no more.
type refusal uint16

const (
	allTaken refusal = iota // a receive has all that it has room for
	commFreed
)

// refusalErrors are what sends end with.
var refusalErrors = [...]error{
	allTaken:  nil,
	commFreed: fmt.Errorf("%w: the receiver has freed the communicator", errs.ErrClosed),
}

func (ep *Endpoint) onRefuse(from *engine.Peer, h *engine.Header, _ []byte) error {
	p := &ep.peers[from.Rank]
	o := p.sends.oldest(offerKey(h.ID))
	switch {
	case int(h.Code) >= len(refusalErrors):
		return errors.New("a refusal for no known reason")
	case o == nil: // withdrawn or completed meanwhile
	case o.call != nil && !o.hasTicket():
		return errors.New("it refuses a collective's message")
	case o.endOffer():
		if refusal(h.Code) == allTaken {
			p.sentCount++
		}
		o.finish(refusalErrors[h.Code])
	}
	return nil
}
