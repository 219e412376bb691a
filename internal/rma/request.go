package rma

import (
	"errors"

	"github.com/weft/weft/internal/base/pool"
	"github.com/weft/weft/internal/engine"
	"github.com/weft/weft/internal/transport"
)

// maxShortUpdateBytes is the longest update that goes in one plain frame.
const maxShortUpdateBytes = 128

// send sends what it can of o, and returns Finished if that was the last of it.
func (o *Op) send(p *engine.Peer) engine.Pumped {
	if o.flowsOut() {
		return o.annex.out.Pump(p)
	}
	size := o.Size()
	h := engine.Header{Kind: o.kind, Code: o.code, Scope: uint64(o.Key), Place: uint64(o.Offset), Size: uint64(size)}
	if o.Layout != nil || o.kind == engine.KindUpdate && size > maxShortUpdateBytes {
		return o.sendPieces(p, h)
	}
	if o.Pull && o.channel.sent == size {
		return engine.Finished
	}
	if o.channel.mustWait(o) {
		return engine.Stalled
	}
	body := o.data
	switch {
	case o.Pull:
		return o.offerPiece(p, h)
	case size > min(p.Limits.Eager, maxInlineBytes):
		return o.startFlow(p, h)
	case len(body) > 0 && o.buffer(body).Scattered():
		staged := pool.Get(size)
		defer pool.Put(staged)
		data := o.buffer(body)
		body = data.CopyTo(staged.B).Mem
	}
	if !o.request(p, &h, body, 0, o.length(o.result)) {
		return engine.Stalled
	}
	return engine.Finished
}

// request sends one frame of o, whose reply if any brings the given part of the result.
// It fills in the header's ID, and reports false if the link has no room.
func (o *Op) request(p *engine.Peer, h *engine.Header, body []byte, at, size int) bool {
	flags, due, flows := o.SendFlags, o.channel.due, h.Flags&flagFlow != 0
	if o.wantsReply() {
		h.Flags |= flagReply
	}
	if o.kind == engine.KindUpdate && size > 0 {
		h.Flags |= flagFetch
	}
	if flows && o.writes() {
		flags = transport.Deferred | flags&transport.Urgent // its data follows at once
	}
	numbered := o.wantsReply() || flows
	if numbered {
		h.ID = due.freeID()
	}
	if o.kind == engine.KindControl && !o.wantsReply() {
		// It may give back a lock, so it must get through even if this rank leaves now.
		p.Post(h, body, flags)
	} else if !p.TrySend(h, body, flags) {
		return false
	}
	if numbered {
		due.spendID()
	}
	if o.wantsReply() {
		due.add(awaited{o, h.ID, int32(size), at})
		o.waits++
		o.channel.replyBytes += replyCost(size, flows)
	}
	return true
}

func (o *Op) startFlow(p *engine.Peer, h engine.Header) engine.Pumped {
	h.Flags = flagFlow
	if !o.request(p, &h, nil, 0, 0) {
		return engine.Stalled
	}
	c := o.channel
	a := c.table.annexOf(o)
	if o.kind == engine.KindGet {
		a.in = engine.Inflow{ID: h.ID, Pulled: true, Data: o.buffer(o.result), Size: o.Size(), Owner: o}
		p.Expect(&a.in)
		c.flowingIn++
		return engine.Finished
	}
	a.out = engine.Outflow{ID: h.ID, Data: o.buffer(o.data), Size: o.Size(), Owner: o, Last: o.SendFlags & transport.Urgent}
	c.due.flowing = append(c.due.flowing, h.ID)
	o.waits++
	if result := a.out.Pump(p); result != engine.Stalled {
		return result
	}
	return engine.Advanced
}

// Flowed implements engine.FlowOwner.
func (o *Op) Flowed() {
	if o.kind == engine.KindGet {
		o.replied(o.annex.in.ID, 0, succeeded)
	} else {
		o.channel.due.removeFlow(o.annex.out.ID)
		o.completeOne()
	}
}

// stopFlow ends o's flow, if it has one. The target of a Put is told, since it would
// otherwise expect the rest, under that ID, for as long as its region lasts.
func (o *Op) stopFlow() {
	c := o.channel
	if o.flowsIn() {
		c.peer.Ignore(&o.annex.in)
	}
	if !o.flowsOut() {
		return
	}
	o.waits++ // in case Stop finds the flow complete
	if out := &o.annex.out; c.peer.Stop(out) {
		c.due.removeFlow(out.ID)
		if c.table.Engine.Err() == nil {
			c.peer.Post(&engine.Header{Kind: engine.KindPut, Flags: flagStop, ID: out.ID, Scope: uint64(o.Key)}, nil, transport.Urgent)
		}
	}
}

func (t *Table) onReply(from *engine.Peer, h *engine.Header, body []byte) error {
	a := t.awaited[from.Rank].find(h.ID)
	if a.op == nil {
		if outcome(h.Code) == succeeded {
			t.onInlineAck(from, h.ID)
		}
		return nil // or it is to a channel that has been aborted, or has asked again
	}
	code, size := outcome(h.Code), int(a.size)
	if code >= outcomes || h.Place > uint64(size) || len(body) > size-int(h.Place) || code == succeeded && a.op.flowsIn() {
		return errors.New("a reply that does not fit its request")
	}
	if len(body) > 0 && len(a.op.result) > 0 {
		result := a.op.buffer(a.op.result)
		result.Unpack(body, a.at+int(h.Place))
	}
	if code != succeeded || int(h.Place)+len(body) == size {
		a.op.replied(h.ID, size, code)
	}
	return nil
}

func (o *Op) replied(id uint32, size int, result outcome) {
	c := o.channel
	c.due.remove(id)
	c.replyBytes -= replyCost(size, o.flowsIn() || o.flowsOut())
	if o.flowsIn() {
		c.peer.Ignore(&o.annex.in)
		c.flowingIn--
	}
	if o.Pull {
		o.pieceAnswered(result)
	}
	if c.replyBytes < replyWindowBytes/2 {
		c.unpark()
	}
	if o.outcome == succeeded {
		o.outcome = result
	}
	o.completeOne()
}
