package pt2pt

import (
	"context"
	"fmt"
	"math/bits"

	"github.com/weft/weft/internal/base/errs"
	"github.com/weft/weft/internal/elem"
	"github.com/weft/weft/internal/engine"
	"github.com/weft/weft/internal/transport"
)

// MaxAllocBytes is the most that a receive allocates on a peer's word: 8 GiB, or
// 1 GiB in a 32-bit program.
const MaxAllocBytes = 1 << (30 + 3*(bits.UintSize/64))

// Recv waits for a message and stores it in buf.
func (c *Comm) Recv(ctx context.Context, src, tag int, buf elem.Buffer) (Status, error) {
	return c.recv(ctx, &args{verb: "Recv from", comm: c, rank: src, tag: tag, buf: buf})
}

// RecvAlloc is Recv into the memory that alloc returns for the message's count.
func (c *Comm) RecvAlloc(ctx context.Context, src, tag int, t *elem.Type, alloc func(count int) []byte) (Status, error) {
	return c.recv(ctx, &args{verb: "RecvAlloc from", comm: c, rank: src, tag: tag, buf: elem.Buffer{Type: t}, alloc: alloc})
}

func (c *Comm) recv(ctx context.Context, a *args) (Status, error) {
	if c == nil {
		return Status{}, ErrNil
	}
	if err := c.check(a.rank, a.tag, a.buf.Type, true); err != nil {
		return Status{}, a.wrap(err)
	}
	e := c.ep.Engine
	e.Lock()
	o := c.startRecv(a)
	o.await(ctx)
	status, err := o.collect()
	e.Unlock()
	return status, err
}

const irecvVerb = "Irecv from"

// Irecv starts a receive.
func (c *Comm) Irecv(src, tag int, buf elem.Buffer) *Request {
	if c == nil {
		return Completed(Status{}, ErrNil)
	}
	a := args{verb: irecvVerb, comm: c, rank: src, tag: tag, buf: buf}
	if err := c.check(src, tag, buf.Type, true); err != nil {
		return Completed(Status{}, a.wrap(err))
	}
	e := c.ep.Engine
	e.Lock()
	r := c.ep.NewRequest()
	r.adopt(c.startRecv(&a))
	e.Unlock()
	return r
}

// startRecv begins a receive on a user's behalf.
func (c *Comm) startRecv(a *args) *op {
	o := c.seek(a)
	if o.stage != starting {
		return o
	}
	if o.peerState == nil {
		c.ep.postLineups()
	} else {
		c.ep.postLineup(o.peerState)
	}
	c.ep.receive(o)
	return o
}

// seek makes the op for a user's receive or probe. It is done already if there
// is nothing to look for.
func (c *Comm) seek(a *args) *op {
	o := c.ep.newOp(a)
	if err := c.usable(); err != nil {
		o.finish(err)
	} else if a.rank == Null {
		o.status = nullStatus
		o.finish(nil)
	} else {
		o.address(c.context)
	}
	return o
}

// address sets what o matches.
func (o *op) address(context uint64) {
	o.envelope = envelope{context, AnySource, int32(o.tag)}
	if o.rank != AnySource {
		world := o.comm.group.World(o.rank)
		o.envelope.source, o.peerState = int32(world), &o.comm.ep.peers[world]
	}
}

// receive gives o the earliest message that waits for it, or posts it.
func (ep *Endpoint) receive(o *op) {
	m := ep.unexpected.earliest(o.envelope)
	if m != nil && m.offered {
		ep.Engine.Poll() // its withdrawal may have arrived
		m = ep.unexpected.earliest(o.envelope)
	}
	if m != nil {
		if o.admit(&m.label) {
			// The record and its body stay intact until the next message arrives.
			ep.forget(m)
			o.take(&m.label, m.body)
		}
	} else if o.mayWait() {
		o.stage = posted
		ep.posted.add(o)
	}
}

// mayWait fails an op whose message cannot come, and otherwise makes sure that
// it will hear if that changes.
func (o *op) mayWait() bool {
	if err := o.comm.sourceErr(o.peerState); err != nil {
		o.finish(err)
		return false
	}
	if o.peerState != nil {
		o.peerState.Watch()
	}
	return true
}

// describe records in o's status the message that it has found.
func (o *op) describe(m *label) {
	source := o.rank
	if source == AnySource {
		source = o.comm.group.Rank(m.from.Rank)
	}
	o.status = Status{Source: source, Tag: int(m.envelope.tag), Bytes: m.size}
}

// admit reports whether o can take a message. If not, o fails, and the message
// is left for another receive.
func (o *op) admit(m *label) bool {
	o.describe(m)
	if o.alloc != nil && m.size > MaxAllocBytes {
		o.finish(fmt.Errorf("%w: the message has %d bytes, over the limit of %d for a call that allocates; it is left for Recv",
			errs.ErrCount, m.size, int64(MaxAllocBytes)))
		return false
	}
	return true
}

// take consumes a message that o has admitted.
func (o *op) take(m *label, body []byte) {
	n, err := o.fit(m)
	o.status.Count = o.buf.Type.Count(n)
	if !m.offered {
		o.buf.Unpack(body[:n], 0)
		o.finish(err)
		return
	}
	if o.flows == nil {
		o.flows = new(flows)
	}
	p := m.from
	if p.receives == nil {
		p.receives = map[uint32]*op{}
	}
	o.stage, o.err, o.peerState, p.receives[m.id] = receiving, err, p, o
	o.flows.in = engine.Inflow{ID: m.id, Data: o.buf, Size: n, Owner: o}
	p.Expect(&o.flows.in)
	p.Post(engine.Header{Kind: engine.KindAccept, ID: m.id, Size: uint64(n)}, nil, transport.Urgent|transport.Mergeable)
}

// fit returns how many bytes of a message go into o's buffer, and what is wrong
// if that is not all of them.
func (o *op) fit(m *label) (int, error) {
	if o.call != nil {
		return o.call.fit(o, m)
	}
	t, sent := o.buf.Type, elem.Signature(m.signature)
	if sent != t.Signature && m.size > 0 && sent != elem.Bytes && t.Signature != elem.Bytes {
		return 0, fmt.Errorf("%w: the message was sent as %v, not %s", errs.ErrType, sent, t.Name)
	}
	if o.alloc != nil {
		count := t.Count(int(m.size))
		o.buf.Mem = o.alloc(count)
		if int64(count*t.Size) != m.size {
			return 0, splitError(m.size, t)
		}
	}
	room := o.buf.Len()
	if m.size > int64(room) {
		return room, fmt.Errorf("%w: it has %d bytes and the buffer holds %d", errs.ErrTruncated, m.size, room)
	}
	if n := int(m.size); n != room && t.Count(n)*t.Size != n {
		return 0, splitError(m.size, t)
	}
	return int(m.size), nil
}

func splitError(size int64, t *elem.Type) error {
	return fmt.Errorf("%w: a message of %d bytes ends inside an element of type %s", errs.ErrType, size, t.Name)
}
