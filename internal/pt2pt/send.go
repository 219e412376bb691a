package pt2pt

import (
	"context"
	"errors"
	"math"

	"github.com/weft/weft/internal/base/pool"
	"github.com/weft/weft/internal/elem"
	"github.com/weft/weft/internal/engine"
	"github.com/weft/weft/internal/profile"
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
		c.ep.yieldIfAhead()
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
	o.launch(transport.Mergeable)
	return r
}

// sendsPerYield is how many Isends may be left pending before their receivers get the processor.
const sendsPerYield = 1024

// yieldIfAhead keeps a backlog from growing only because its receiver is not being run.
func (ep *Endpoint) yieldIfAhead() {
	ep.slowSends++
	if ep.slowSends%sendsPerYield == 0 {
		ep.Engine.Yield()
	}
}

// sendsPerPoll is how many sends may join those that wait before one looks for room and credit.
const sendsPerPoll = 64

// send begins a send that may have to wait, given the header that it has if it is eager.
func (o *op) send(ctx context.Context, h transport.ShortHeader, flags transport.SendFlags) {
	p := o.peer()
	o.flags = flags
	cost := p.costOf(o)
	if p.shouldPoll(cost) {
		o.ep.Engine.Poll()
		if o.overtaken() {
			return
		}
	}
	line := p.lineOf(h.Scope)
	switch affordable := cost <= p.credit && line == nil; {
	case p.Err() != nil:
		o.finish(p.Err())
	case affordable && p.trySend(h, o.buf, flags):
		o.observeSent(p, true)
		o.finish(nil)
	case affordable:
		p.submit(o, cost)
	case ctx.Err() != nil:
		o.finish(ctx.Err()) // an offer withdrawn at once could only spoil a receive
	case line != nil:
		line.add(o, cost)
	case cost == neverEager || o.call != nil || !p.openLine(o, cost):
		p.submit(o, neverEager)
	}
}

// neverEager is the cost of a send that must be offered, whatever the credit.
const neverEager = math.MaxInt

// costOf returns the credit with which a send can be eager.
func (p *peerState) costOf(o *op) int {
	size := o.buf.Len()
	if o.verb == ssend || o.verb == issend || size > p.eagerBytes {
		return neverEager
	}
	return charge(size)
}

// shouldPoll reports whether a send of the given cost had better see what has come back.
func (p *peerState) shouldPoll(cost int) bool {
	if !p.hasWaiting() {
		return cost > p.credit && cost != neverEager
	}
	p.joined++
	return p.joined%sendsPerPoll == 0
}

func (p *peerState) hasWaiting() bool { return !p.queued.Empty() || p.openLines > 0 }

// updateDirect keeps trySend from overtaking the sends that wait.
func (p *peerState) updateDirect() {
	p.directBytes = p.eagerBytes
	if p.hasWaiting() {
		p.directBytes = -1
	}
}

// submit sends a message or its offer now if the link has room, and otherwise queues it.
func (p *peerState) submit(o *op, cost int) {
	p.pay(o, cost)
	if p.queued.Empty() && p.transmit(o, o.flags) {
		p.transmitted(o)
	} else {
		p.enqueue(o)
	}
}

// pay makes a send eager if the credit covers its cost.
func (p *peerState) pay(o *op, cost int) {
	o.paid = cost <= p.credit
	if o.paid {
		p.credit -= cost
	}
}

func (p *peerState) enqueue(o *op) {
	o.stage, p.directBytes = queued, -1
	p.queued.PushBack(&o.node)
	p.ScheduleFirst((*sendQueue)(p))
}

// dequeue takes back a send of which the peer has heard nothing.
func (p *peerState) dequeue(o *op) {
	if o.stage == starved {
		p.lineOf(o.comm.context).remove(o)
	} else {
		o.node.Remove()
		if o.paid {
			p.credit += charge(o.buf.Len())
		}
	}
	p.advanceLines(false)
}

// sendQueue is a peer's queued sends, as the engine sees them.
type sendQueue peerState

// Pump implements engine.Sender.
func (q *sendQueue) Pump(*engine.Peer) engine.Pumped {
	p, result := (*peerState)(q), engine.Stalled
	for n := p.queued.Front(); n != nil; n = p.queued.Front() {
		o := n.Value.item
		if !p.transmit(o, o.flags|transport.Deferred) {
			return result
		}
		n.Remove()
		p.transmitted(o)
		result = engine.Advanced
	}
	p.updateDirect()
	if !p.askForCredit() {
		return result
	}
	return engine.Finished
}

// transmit gives the link a message that is paid for, or else its offer, and reports whether it had room.
func (p *peerState) transmit(o *op, flags transport.SendFlags) bool {
	h := o.header().Header()
	if o.paid {
		return p.TrySendBuffer(&h, o.buf, flags)
	}
	return p.tryOffer(o, &h, flags)
}

func (p *peerState) transmitted(o *op) {
	o.observeSent(p, o.paid)
	if o.paid {
		p.sentCount++
		o.finish(nil)
	} else {
		o.stage, o.node.Value.key = offered, offerKey(o.id)
		p.sends.add(&o.node)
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
	var span *profile.Span
	if !c.ordinary(dst, sendTag, out.Type) || !c.member(dst).trySend(c.eager(sendTag, out.Type), out, 0) {
		if elem.Overlap(out.Mem, in.Mem) {
			e.Unlock()
			staged := pool.Get(out.Len())
			defer pool.Put(staged)
			out = out.CopyTo(staged.B)
			e.Lock()
		}
		sent = c.newOp(sendrecvTo, dst, sendTag, out)
		span = sent.beginCall()
		sent.start(ctx, 0)
	} else if c.ordinary(src, recvTag, in.Type) {
		if status, ok := c.recvInline(src, recvTag, in); ok {
			return status, nil
		}
	}
	received := c.newOp(sendrecvFrom, src, recvTag, in)
	if c.ep.observed {
		received.observeStart(span.SecondHalf())
	}
	received.start(ctx, 0)
	var sendErr error
	if sent != nil {
		sent.await(ctx)
		_, sendErr = sent.collect()
	}
	received.await(ctx)
	span.End()
	status, err := received.collect()
	if sendErr != nil {
		err = errors.Join(sendErr, err)
	}
	return status, err
}
