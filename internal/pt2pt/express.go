package pt2pt

import (
	"github.com/weft/weft/internal/elem"
	"github.com/weft/weft/internal/engine"
	"github.com/weft/weft/internal/transport"
)

// Most messages are short, correct, and meet no obstacle. The express paths in
// this file serve only those, with no op and as few instructions as can be. When
// anything is out of the ordinary they do nothing and report false, and the
// general path, which alone knows all the rules, takes over.

// expressPartner returns the partner for a rank if all the arguments are ordinary.
func (c *Comm) expressPartner(rank, tag int, t *elem.Type) *partner {
	if c == nil || uint(rank) >= uint(c.group.size) || uint(tag) > MaxTag || t.Obstacles&c.ep.obstacles != 0 {
		return nil
	}
	return &c.ep.partners[c.group.World(rank)]
}

// ExpressSend completes a send at once, or does nothing.
func (c *Comm) ExpressSend(dst, tag int, buf elem.Buffer) bool {
	p := c.expressPartner(dst, tag, buf.Type)
	if p == nil {
		return false
	}
	ep := c.ep
	ep.Engine.Lock()
	ep.eager.Scope, ep.eager.Place = c.context, place(tag, uint32(buf.Type.Signature))
	sent := !c.freed && p.expressSend(&ep.eager, buf.Mem, 0)
	ep.Engine.Unlock()
	return sent
}

// expressIsend is ExpressSend for a nonblocking send. It returns nil if it does nothing.
func (c *Comm) expressIsend(p *partner, tag int, buf elem.Buffer) (r *Request) {
	ep := c.ep
	ep.Engine.Lock()
	ep.eager.Scope, ep.eager.Place = c.context, place(tag, uint32(buf.Type.Signature))
	if !c.freed && p.expressSend(&ep.eager, buf.Mem, transport.Mergeable) {
		r = ep.NewRequest()
		r.done.Store(true)
	}
	ep.Engine.Unlock()
	return r
}

func (p *partner) expressSend(h *engine.Header, body []byte, how transport.Manner) bool {
	if len(body) > p.eagerBytes || charge(len(body)) > p.credit || !p.TrySendFrom(h, body, how) {
		return false
	}
	p.credit -= charge(len(body))
	p.sentCount++
	return true
}

// ExpressRecv completes a receive whose message is the next frame from its
// source, or soon will be, and returns its size. Otherwise it does nothing.
func (c *Comm) ExpressRecv(src, tag int, buf elem.Buffer) (size int, ok bool) {
	p := c.expressPartner(src, tag, buf.Type)
	if p == nil || !p.CanIntercept() {
		return 0, false
	}
	ep := c.ep
	ep.Engine.Lock()
	if !c.freed {
		ep.eager.Scope, ep.eager.Place = c.context, place(tag, uint32(buf.Type.Signature))
		size, ok = ep.expressRecv(p, &ep.eager, 0, buf.Mem)
	}
	ep.Engine.Unlock()
	return size, ok
}

// expressRecv takes the eager message with the given header and at least the
// given size, unless an earlier message or receive comes first.
func (ep *Endpoint) expressRecv(p *partner, h *engine.Header, least int, buf []byte) (size int, ok bool) {
	if ep.posted.index.count|ep.unexpected.index.count != 0 {
		v := envelope{h.Scope, int32(p.Rank), int32(h.Place >> 32)}
		if ep.posted.earliest(v) != nil || ep.unexpected.earliest(v) != nil {
			return 0, false
		}
	}
	if size, ok = p.Intercept(h, least, buf); ok {
		p.spent += charge(size)
		p.arrivedCount++
		ep.refund(p, size)
	}
	return size, ok
}

// expressIrecv posts a receive, or completes it from an eager message that is
// waiting. It returns nil if it does nothing.
func (c *Comm) expressIrecv(p *partner, src, tag int, buf elem.Buffer) (r *Request) {
	ep, v := c.ep, envelope{c.context, int32(p.Rank), int32(tag)}
	ep.Engine.Lock()
	var m *message
	if ep.unexpected.index.count > 0 {
		m = ep.unexpected.index.oldest(v)
	}
	switch o := ep.spare; {
	case c.freed || p.eagerBytes < 0 || !p.Linked():
	case m == nil && o != nil:
		r, ep.spare = ep.NewRequest(), o.next
		o.verb, o.comm, o.call, o.rank, o.tag, o.buf, o.partner = irecvVerb, c, nil, src, tag, buf, p
		o.stage, o.status, o.envelope, o.request, r.op = posted, Status{}, v, r, o
		ep.posted.add(o)
	case m != nil && !m.offered && m.stamp == uint32(buf.Type.Signature) && len(m.body) <= len(buf.Mem):
		r = ep.NewRequest()
		r.succeed(src, tag, buf.Type, copy(buf.Mem, m.body))
		ep.forget(m)
	}
	ep.Engine.Unlock()
	return r
}

func (r *Request) succeed(src, tag int, t *elem.Type, size int) {
	r.source, r.tag, r.count, r.bytes = int32(src), int32(tag), t.Count(size), int64(size)
	r.done.Store(true)
}

// expressArrive completes the posted receive that an eager message fits without
// any complication.
func (ep *Endpoint) expressArrive(from *partner, h *engine.Header, body []byte) bool {
	tag := int(h.Place>>32) & MaxTag
	o := ep.posted.earliest(envelope{h.Scope, int32(from.Rank), int32(tag)})
	if o == nil || o.partner == nil || o.call != nil || o.alloc != nil {
		return false
	}
	t := o.buf.Type
	if uint32(t.Signature) != uint32(h.Place) || len(body) > len(o.buf.Mem) || t.Obstacles&elem.Scattered != 0 {
		return false
	}
	ep.posted.remove(o)
	copy(o.buf.Mem, body)
	r := o.request
	if r == nil || r.rare != nil {
		o.status.Source, o.status.Tag, o.status.Count, o.status.Bytes = o.rank, tag, t.Count(len(body)), int64(len(body))
		o.finish(nil)
		return true
	}
	r.op, o.request, o.stage, o.buf.Mem, o.next, ep.spare = nil, nil, done, nil, ep.spare, o
	r.succeed(o.rank, tag, t, len(body))
	ep.Engine.Notify(&r.finished)
	ep.Engine.Notify(&ep.anyDone)
	return true
}
