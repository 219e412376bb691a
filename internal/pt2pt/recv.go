package pt2pt

import (
	"context"
	"fmt"
	"math/bits"

	"github.com/weft/weft/internal/base/errs"
	"github.com/weft/weft/internal/elem"
	"github.com/weft/weft/internal/transport"
)

// MaxAllocBytes is the most that a receive allocates on a peer's word: 8 GiB, or
// 1 GiB in a 32-bit program.
const MaxAllocBytes = 1 << (30 + 3*(bits.UintSize/64))

// Recv waits for a message and stores it in buf.
func (c *Comm) Recv(ctx context.Context, src, tag int, buf elem.Buffer) (Status, error) {
	if c == nil {
		return Status{}, ErrNil
	}
	e := c.ep.Engine
	e.Lock()
	if c.ordinary(src, tag, buf.Type) || src != Null && !c.unusual && c.check(recv, src, tag, buf.Type) == nil {
		if status, ok := c.recvInline(src, tag, buf); ok {
			e.Unlock()
			return status, nil
		}
	}
	status, err := c.newOp(recv, src, tag, buf).run(ctx)
	e.Unlock()
	return status, err
}

// recvInline reports whether the message for a valid receive has come at once, and needed no op.
func (c *Comm) recvInline(src, tag int, buf elem.Buffer) (Status, bool) {
	want := c.eager(tag, buf.Type)
	if p := c.awaitSender(src, want); p != nil {
		if size, tag := p.tryRecv(want, buf); size != missed {
			return Status{c.sourceOf(src, p), tag, buf.Type.Count(size), int64(size)}, true
		}
	}
	return Status{}, false
}

// RecvAlloc is Recv into the memory that alloc returns for the message's count.
func (c *Comm) RecvAlloc(ctx context.Context, src, tag int, t *elem.Type, alloc func(count int) []byte) (Status, error) {
	if c == nil {
		return Status{}, ErrNil
	}
	c.ep.Engine.Lock()
	defer c.ep.Engine.Unlock()
	o := c.newOp(recvAlloc, src, tag, elem.Buffer{Type: t})
	o.alloc = alloc
	status, err := o.run(ctx)
	o.alloc = nil
	return status, err
}

// Irecv starts a receive.
func (c *Comm) Irecv(src, tag int, buf elem.Buffer) *Request {
	if c == nil {
		return Completed(ErrNil)
	}
	e := c.ep.Engine
	e.Lock()
	o := c.ep.blankOp().prepare(irecv, c, src, tag, buf)
	r := c.ep.newRequest(&o.requestState)
	o.request = r
	if c.ordinary(src, tag, buf.Type) {
		o.receive(c.eager(tag, buf.Type))
	} else {
		o.launch(0)
	}
	e.Unlock()
	return r
}

// receive is how every receive begins that has an op. It takes
// the earliest message that waits for it, or is posted.
func (o *op) receive(want transport.ShortHeader) {
	ep := o.ep
	source, p, queue := AnySource, (*peerState)(nil), &ep.postedToAny
	if o.rank != AnySource {
		source = o.comm.group.World(o.rank)
		p = &ep.peers[source]
		queue = &p.posted
	}
	o.node.Value.key = envelope{want.Scope, int32(source), int32(o.tag)}
	if o.verb >= probe {
		o.look()
		return
	}
	if !ep.unexpected.arrivals.Empty() && o.takeWaiting() {
		return
	}
	if p != nil && p.eagerBytes >= 0 && p.Linked() || o.mayWait() {
		ep.posts++
		o.stage, o.turn = posted, ep.posts
		queue.recent.PushBack(&o.node)
		if len(ep.starved) > 0 {
			o.solicit()
		}
	}
}

// takeWaiting reports whether a message has arrived before o, which has then dealt with it.
func (o *op) takeWaiting() bool {
	ep, v := o.ep, o.node.Value.key
	m := ep.unexpected.earliest(v)
	if m != nil && (m.form == offer && !m.isPullable() || m.form == arriving) {
		ep.Engine.Poll() // its withdrawal may have arrived
		if o.overtaken() {
			return true
		}
		m = ep.unexpected.earliest(v)
	}
	if m != nil && o.admit(&m.label) {
		// The record and its body stay intact until the next message arrives.
		body := m.body
		ep.release(m)
		o.take(&m.label, body)
	}
	return m != nil
}

// mayWait fails an op whose message cannot come, and otherwise makes sure that
// it will hear if that changes.
func (o *op) mayWait() bool {
	p, err := o.peer(), o.ep.Engine.Err()
	if err == nil {
		err = o.comm.sourceErr(p)
	}
	if err != nil {
		o.finish(err)
		return false
	}
	if p != nil {
		p.Watch()
	}
	return true
}

// describe records in o's status the message that it has found.
func (o *op) describe(m *label) {
	o.status = Status{Source: o.comm.sourceOf(o.rank, m.from), Tag: int(m.envelope.tag), Bytes: m.size}
}

// sourceOf returns the rank in c of the sender of a message, for a receive from the given one.
func (c *Comm) sourceOf(asked int, sender *peerState) int {
	if asked == AnySource {
		return c.group.Rank(sender.Rank)
	}
	return asked
}

// admit reports whether o can take a message. If not, o fails, and the message
// is left for another receive.
func (o *op) admit(m *label) bool {
	if o.alloc != nil && m.size > MaxAllocBytes {
		o.describe(m)
		o.finish(fmt.Errorf("%w: the message has %d bytes, over the limit of %d for a call that allocates; it is left for Recv",
			errs.ErrCount, m.size, int64(MaxAllocBytes)))
		return false
	}
	return true
}

// take consumes a message that o has admitted.
func (o *op) take(m *label, body []byte) {
	o.describe(m)
	if m.serial != 0 {
		o.observeMatch(m.from, m.serial)
	}
	n, err := o.fit(m)
	o.status.Count = o.buf.Type.Count(n)
	switch m.form {
	case offer:
		o.accept(m, n, err)
	case arriving:
		m.from.receives.Get(m.id).attach(o, n, err)
	case eager, saved:
		o.buf.Unpack(body[:n], 0)
		o.finish(err)
	}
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
