package pt2pt

import (
	"context"
	"encoding/binary"
	"errors"

	"github.com/weft/weft/internal/base/pool"
	"github.com/weft/weft/internal/elem"
	"github.com/weft/weft/internal/engine"
	"github.com/weft/weft/internal/transport"
)

// eager returns the header of a user's eager message.
func (c *Comm) eager(tag int, t *elem.Type) transport.ShortHeader {
	return transport.ShortHeader{Lead: uint64(engine.KindEager), Scope: c.context, Place: place(tag, uint32(t.Signature))}
}

// place packs a message's tag with its signature, which lets the receiver check that
// it expects the same kind of thing.
func place(tag int, signature uint32) uint64 { return uint64(uint32(tag))<<32 | uint64(signature) }

// Send sends a message, and waits until its buffer is free.
func (c *Comm) Send(ctx context.Context, dst, tag int, buf elem.Buffer) (err error) {
	if c == nil {
		return ErrNil
	}
	e := c.ep.Engine
	e.Lock()
	if !c.ordinary(dst, tag, buf.Type) || !c.member(dst).trySend(c.eager(tag, buf.Type), buf, 0) {
		_, err = c.newOp(send, dst, tag, buf).run(ctx)
	}
	e.Unlock()
	return err
}

// Ssend is Send that also waits until a receive has matched the message.
func (c *Comm) Ssend(ctx context.Context, dst, tag int, buf elem.Buffer) error {
	if c == nil {
		return ErrNil
	}
	c.ep.Engine.Lock()
	defer c.ep.Engine.Unlock()
	_, err := c.newOp(ssend, dst, tag, buf).run(ctx)
	return err
}

// Isend starts a Send.
func (c *Comm) Isend(dst, tag int, buf elem.Buffer) *Request {
	if c == nil {
		return Completed(ErrNil)
	}
	e := c.ep.Engine
	e.Lock()
	var r *Request
	if c.ordinary(dst, tag, buf.Type) && c.member(dst).trySend(c.eager(tag, buf.Type), buf, transport.Mergeable) {
		r = c.ep.newRequest(c.ep.noStatus)
	} else {
		r = c.newOp(isend, dst, tag, buf).sendWithRequest()
	}
	e.Unlock()
	return r
}

// Issend starts an Ssend.
func (c *Comm) Issend(dst, tag int, buf elem.Buffer) *Request {
	if c == nil {
		return Completed(ErrNil)
	}
	c.ep.Engine.Lock()
	defer c.ep.Engine.Unlock()
	return c.newOp(issend, dst, tag, buf).sendWithRequest()
}

func (o *op) sendWithRequest() *Request {
	r := o.ep.newRequest(&o.requestState)
	o.request = r
	o.start(context.Background(), transport.Mergeable)
	return r
}

// send begins a send that may have to wait, given the header that it has if it is eager.
func (o *op) send(ctx context.Context, h transport.ShortHeader, flags transport.SendFlags) {
	p, size := o.comm.member(o.rank), o.buf.Len()
	o.peer = p
	eager := o.verb != ssend && o.verb != issend && size <= p.eagerBytes
	if eager && p.credit < charge(size) {
		o.ep.Engine.Poll() // more may have come back
		eager = p.credit >= charge(size)
	}
	switch {
	case p.Err() != nil:
		o.finish(p.Err())
	case eager && p.trySend(h, o.buf, flags):
		o.finish(nil)
	case eager:
		o.stage, p.credit = queued, p.credit-charge(size)
		p.sentCount++
		p.Enqueue(h.Header(), o.buf, flags, o)
	case ctx.Err() != nil:
		o.finish(ctx.Err()) // an offer withdrawn at once could only spoil a receive
	default:
		p.sentCount++
		o.offer(h.Header(), flags)
	}
}

const idBytes = 4

func (o *op) offer(h engine.Header, flags transport.SendFlags) {
	p, body := o.peer, o.ep.offerBody[:0]
	if h.ID != 0 {
		body = binary.LittleEndian.AppendUint32(body, h.ID)
	}
	h.Kind, h.ID, h.Size = engine.KindOffer, p.NewID(), uint64(o.buf.Len())
	for p.sends[h.ID] != nil {
		h.ID = p.NewID()
	}
	if o.flows == nil {
		o.flows = new(flows)
	}
	if p.sends == nil {
		p.sends = map[uint32]*op{}
	}
	o.stage, o.flows.out, p.sends[h.ID] = offered, engine.Outflow{ID: h.ID, Owner: o}, o
	p.Post(&h, body, flags|transport.Urgent)
}

func (ep *Endpoint) onAccept(from *engine.Peer, h *engine.Header, _ []byte) error {
	o := ep.peers[from.Rank].sends[h.ID]
	if o == nil {
		return nil // withdrawn meanwhile
	}
	if o.stage != offered || h.Size > uint64(o.buf.Len()) {
		return errors.New("it accepts what was not offered")
	}
	o.stage, o.flows.out.Data, o.flows.out.Size = sending, o.buf, int(h.Size)
	from.Schedule(&o.flows.out)
	return nil
}

func (o *op) withdraw() {
	id := o.flows.out.ID
	o.flows.out = engine.Outflow{}
	delete(o.peer.sends, id)
	if o.ep.Engine.Err() == nil { // or else the goodbye says it all
		o.peer.Post(&engine.Header{Kind: engine.KindWithdraw, ID: id}, nil, transport.Urgent)
	}
}

// Sendrecv sends one message and receives another, and waits for both.
func (c *Comm) Sendrecv(ctx context.Context, dst, sendTag int, out elem.Buffer, src, recvTag int, in elem.Buffer) (Status, error) {
	if c == nil {
		return Status{}, ErrNil
	}
	if err := c.check(sendrecvTo, dst, sendTag, out.Type); err != nil {
		return Status{}, c.wrapCall(sendrecvTo, dst, sendTag, err)
	}
	if err := c.check(sendrecvFrom, src, recvTag, in.Type); err != nil {
		return Status{}, c.wrapCall(sendrecvFrom, src, recvTag, err)
	}
	e := c.ep.Engine
	e.Lock()
	defer e.Unlock()
	var sent *op
	if !c.ordinary(dst, sendTag, out.Type) || !c.member(dst).trySend(c.eager(sendTag, out.Type), out, 0) {
		if elem.Overlap(out.Mem, in.Mem) {
			e.Unlock()
			staged := pool.Get(out.Len())
			defer pool.Put(staged)
			out = out.CopyTo(staged.B)
			e.Lock()
		}
		sent = c.newOp(sendrecvTo, dst, sendTag, out)
		sent.start(ctx, 0)
	}
	received := c.newOp(sendrecvFrom, src, recvTag, in)
	received.start(ctx, 0)
	var sendErr error
	if sent != nil {
		sent.await(ctx)
		_, sendErr = sent.collect()
	}
	received.await(ctx)
	status, err := received.collect()
	if sendErr != nil {
		err = errors.Join(sendErr, err)
	}
	return status, err
}
