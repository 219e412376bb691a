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
func (c *Comm) expressPartner(rank, tag int, t *elem.Type) *partner {
	if c == nil || uint(rank) >= uint(c.group.size) || uint(tag) > MaxTag || t.Obstacles&c.ep.obstacles != 0 {
		return nil
	}
	return &c.ep.partners[c.group.World(rank)]
}

// eager returns the header of a user's eager message.
func (c *Comm) eager(tag int, t *elem.Type) transport.Brief {
	return transport.Brief{Lead: uint64(engine.KindEager), Scope: c.context, Place: place(tag, uint32(t.Signature))}
}

// ExpressSend completes a send at once, or does nothing.
func (c *Comm) ExpressSend(dst, tag int, buf elem.Buffer) bool {
	p := c.expressPartner(dst, tag, buf.Type)
	if p == nil {
		return false
	}
	e := c.ep.Engine
	e.Lock()
	sent := !c.freed && p.expressSend(c.eager(tag, buf.Type), buf.Mem, 0)
	e.Unlock()
	return sent
}

// ExpressIsend is ExpressSend for a nonblocking send. It returns nil if it does nothing.
func (c *Comm) ExpressIsend(dst, tag int, buf elem.Buffer) (r *Request) {
	p := c.expressPartner(dst, tag, buf.Type)
	if p == nil {
		return nil
	}
	ep := c.ep
	ep.Engine.Lock()
	if !c.freed && p.expressSend(c.eager(tag, buf.Type), buf.Mem, transport.Mergeable) {
		r = ep.NewRequest()
		r.done.Store(true)
	}
	ep.Engine.Unlock()
	return r
}

func (p *partner) expressSend(h transport.Brief, body []byte, how transport.Manner) bool {
	if len(body) > p.eagerBytes || charge(len(body)) > p.credit {
		return false
	}
	if lane := p.OutLane(); (lane == nil || !lane.Pass(h, body)) && !p.TrySend(h.Header(), body, how) {
		return false
	}
	p.credit -= charge(len(body))
	p.sentCount++
	return true
}

// ExpressRecv completes a receive whose message is the next frame from its source,
// or soon will be, and returns its size. Otherwise it returns transport.Missed.
func (c *Comm) ExpressRecv(src, tag int, buf elem.Buffer) (size int) {
	p := c.expressPartner(src, tag, buf.Type)
	if p == nil || !p.Neighbour {
		return transport.Missed
	}
	ep := c.ep
	ep.Engine.Lock()
	if size = transport.Missed; !c.freed && p.lineup.Len() == 0 {
		size = ep.expressRecv(p, c.eager(tag, buf.Type), 0, buf.Mem)
	}
	ep.Engine.Unlock()
	return size
}

// expressRecv takes the eager message with the given header and at least the
// given size, unless an earlier message or posted receive comes first.
func (ep *Endpoint) expressRecv(p *partner, h transport.Brief, least int, buf []byte) int {
	lane := p.InLane()
	if lane == nil || ep.posted.index.count|ep.unexpected.index.count != 0 && ep.preceded(p, h) {
		return transport.Missed
	}
	size := lane.Intercept(h, least, buf, ep.Engine.InterceptPolls())
	if size != transport.Missed {
		ep.intercepted(p, size)
	}
	return size
}

// preceded reports whether a waiting message or a posted receive has the envelope in h.
func (ep *Endpoint) preceded(p *partner, h transport.Brief) bool {
	v := envelope{h.Scope, int32(p.Rank), int32(h.Place >> 32)}
	return ep.posted.earliest(v) != nil || ep.unexpected.index.oldest(v) != nil
}

// intercepted accounts for a message that its handler has not seen.
func (ep *Endpoint) intercepted(p *partner, size int) {
	p.spent += charge(size)
	p.arrivedCount++
	ep.refund(p, size)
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
	case m == nil && (p.listed && !p.lineup.Full() || ep.makeRoom(p)):
		r = ep.NewRequest()
		r.source, r.tag, r.linedUp = int32(src), int32(tag), int32(p.Rank)+1
		x := p.lineup.Extend()
		x.request, x.comm, x.buf, x.place = r, c, buf, place(tag, uint32(buf.Type.Signature))
	case m != nil && !m.offered && m.stamp == uint32(buf.Type.Signature) && len(m.body) <= len(buf.Mem):
		r = ep.NewRequest()
		r.source, r.tag = int32(src), int32(tag)
		r.succeed(buf.Type, copy(buf.Mem, m.body))
		ep.forget(m)
	}
	ep.Engine.Unlock()
	return r
}

// succeed completes a receive that holds its source and tag already.
func (r *Request) succeed(t *elem.Type, size int) {
	r.count, r.bytes = t.Count(size), int64(size)
	r.done.Store(true)
}

// expressArrive completes the receive that an eager message fits without any complication.
func (ep *Endpoint) expressArrive(from *partner, h *engine.Header, body []byte) bool {
	tag := int(h.Place>>32) & MaxTag
	o := ep.posted.earliest(envelope{h.Scope, int32(from.Rank), int32(tag)})
	if o == nil {
		return from.lineup.Len() > 0 && ep.arriveInTurn(from, h, body)
	}
	t := o.buf.Type
	if o.partner == nil || o.call != nil || o.alloc != nil ||
		uint32(t.Signature) != uint32(h.Place) || len(body) > len(o.buf.Mem) || t.Obstacles&elem.Scattered != 0 {
		return false
	}
	ep.posted.remove(o)
	copy(o.buf.Mem, body)
	o.status.Source, o.status.Tag, o.status.Count, o.status.Bytes = o.rank, tag, t.Count(len(body)), int64(len(body))
	o.finish(nil)
	return true
}
