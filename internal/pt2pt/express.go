package pt2pt

import (
	"github.com/weft/weft/internal/elem"
	"github.com/weft/weft/internal/engine"
	"github.com/weft/weft/internal/transport"
)

// Most messages are short, correct, and meet no obstacle. The express paths in
// this file serve only those, with no op and as few instructions as can be. When
// anything is out of the ordinary they do nothing and say so, and the general
// path, which alone knows all the rules, takes over.

// expressPartner returns the partner for a rank if all the arguments are ordinary.
func (c *Comm) expressPartner(rank, tag int, t *elem.Type) *peerState {
	if c == nil || uint(rank) >= uint(c.group.size) || uint(tag) > MaxTag || t.Restrictions&c.ep.restrictions != 0 {
		return nil
	}
	return &c.ep.peers[c.group.World(rank)]
}

// eager returns the header of a user's eager message.
func (c *Comm) eager(tag int, t *elem.Type) transport.ShortHeader {
	return transport.ShortHeader{Lead: uint64(engine.KindEager), Scope: c.context, Place: place(tag, uint32(t.Signature))}
}

// ExpressSend completes a send to a neighbour at once, or does nothing.
func (c *Comm) ExpressSend(dst, tag int, buf elem.Buffer) bool {
	p := c.expressPartner(dst, tag, buf.Type)
	if p == nil || !p.Neighbour {
		return false
	}
	e := c.ep.Engine
	e.Lock()
	if lane := p.laneFor(len(buf.Mem)); lane == nil || c.freed || !lane.Pass(c.eager(tag, buf.Type), buf.Mem) {
		e.Release()
		return false
	}
	p.passed(len(buf.Mem))
	e.Release()
	return true
}

// ExpressIsend is ExpressSend for a nonblocking send. It returns nil if it does nothing.
func (c *Comm) ExpressIsend(dst, tag int, buf elem.Buffer) (r *Request) {
	p := c.expressPartner(dst, tag, buf.Type)
	if p == nil || !p.Neighbour {
		return nil
	}
	ep := c.ep
	ep.Engine.Lock()
	if lane := p.laneFor(len(buf.Mem)); lane != nil && !c.freed && lane.Pass(c.eager(tag, buf.Type), buf.Mem) {
		p.passed(len(buf.Mem))
		r = ep.NewRequest()
		r.state = finished
	}
	ep.Engine.Release()
	return r
}

// laneFor returns the lane by which an eager message of some size may go now, or nil.
func (p *peerState) laneFor(size int) transport.Lane {
	if size > p.eagerBytes || charge(size) > p.credit {
		return nil
	}
	return p.OutLane()
}

// passed accounts for a message that has left by the lane.
func (p *peerState) passed(size int) {
	p.credit -= charge(size)
	p.sentCount++
}

// intercepted accounts for those that have come by it, and reports whether to return credit.
func (p *peerState) intercepted(messages, bytes int) bool {
	credit := bytes + messages*messageOverhead
	p.spent += credit
	p.arrivedCount += int64(messages)
	return p.free(credit)
}

// ExpressRecv completes a receive whose message is the next frame from its source,
// or soon will be, and returns its size. Otherwise it returns transport.Missed.
func (c *Comm) ExpressRecv(src, tag int, buf elem.Buffer) int {
	p := c.expressPartner(src, tag, buf.Type)
	if p == nil || !p.Neighbour {
		return transport.Missed
	}
	ep, h, size := c.ep, c.eager(tag, buf.Type), transport.Missed
	ep.Engine.Lock()
	if lane := p.InLane(); lane != nil && !c.freed && p.lineup.len() == 0 && (ep.unqueued() || !ep.preceded(p, h)) {
		size = lane.Intercept(h, 0, buf.Mem, ep.Engine.InterceptPolls())
	}
	if size != transport.Missed && p.intercepted(1, size) {
		p.returnCredit()
		ep.Engine.Unlock()
	} else {
		ep.Engine.Release()
	}
	return size
}

// unqueued reports whether no message waits and no receive is posted.
func (ep *Endpoint) unqueued() bool { return ep.posted.index.count|ep.unexpected.index.count == 0 }

// preceded reports whether a waiting message or a posted receive has the envelope in h.
func (ep *Endpoint) preceded(p *peerState, h transport.ShortHeader) bool {
	v := envelope{h.Scope, int32(p.Rank), int32(h.Place >> 32)}
	return ep.posted.earliest(v) != nil || ep.unexpected.index.oldest(v) != nil
}

// ExpressIrecv lines a receive up, or completes it from an eager message that is
// waiting. It returns nil if it does nothing.
func (c *Comm) ExpressIrecv(src, tag int, buf elem.Buffer) (r *Request) {
	p := c.expressPartner(src, tag, buf.Type)
	if p == nil {
		return nil
	}
	ep := c.ep
	ep.Engine.Lock()
	var m *message
	if ep.unexpected.index.count > 0 {
		m = ep.unexpected.index.oldest(envelope{c.context, int32(p.Rank), int32(tag)})
	}
	switch {
	case c.freed || p.eagerBytes < 0 || !p.Linked():
	case m == nil && (p.lineup.hasRoom() || ep.makeRoom(p)):
		r = ep.NewRequest()
		r.state, r.source, r.tag = linedUp+uint32(p.Rank), int32(src), int32(tag)
		slot, x := &p.lineup.slots[p.lineup.end], &p.lineup.receives[p.lineup.end]
		slot.Scope, slot.Place, slot.Buf, x.request = c.context, place(tag, uint32(buf.Type.Signature)), buf.Mem, r
		p.lineup.end++
		if x.comm != c || x.elem != buf.Type { // storing a pointer is dear while garbage is collected
			x.comm, x.elem = c, buf.Type
		}
	case m != nil && !m.offered && m.signature == uint32(buf.Type.Signature) && len(m.body) <= len(buf.Mem):
		r = ep.NewRequest()
		size := copy(buf.Mem, m.body)
		r.setResult(Status{src, tag, buf.Type.Count(size), int64(size)}, nil)
		ep.forget(m)
		ep.Engine.Unlock() // credit may have gone back
		return r
	}
	ep.Engine.Release()
	return r
}

// expressArrive completes the receive that an eager message fits without any complication.
func (ep *Endpoint) expressArrive(from *peerState, h *engine.Header, body []byte) bool {
	tag := int(h.Place>>32) & MaxTag
	o := ep.posted.earliest(envelope{h.Scope, int32(from.Rank), int32(tag)})
	if o == nil {
		return from.lineup.len() > 0 && ep.arriveInTurn(&from.lineup, h, body)
	}
	t := o.buf.Type
	if o.peerState == nil || o.call != nil || o.alloc != nil ||
		uint32(t.Signature) != uint32(h.Place) || len(body) > len(o.buf.Mem) || t.Restrictions&elem.Scattered != 0 {
		return false
	}
	ep.posted.remove(o)
	copy(o.buf.Mem, body)
	o.status.Source, o.status.Tag, o.status.Count, o.status.Bytes = o.rank, tag, t.Count(len(body)), int64(len(body))
	o.finish(nil)
	return true
}
