package pt2pt

import (
	"context"
	"errors"

	"github.com/weft/weft/internal/base/pool"
	"github.com/weft/weft/internal/elem"
	"github.com/weft/weft/internal/engine"
	"github.com/weft/weft/internal/transport"
)

// Mode says when a send may complete.
type Mode uint8

// The modes.
const (
	Standard    Mode = iota // as soon as its buffer is free
	Synchronous             // only once a receive has matched it
)

var sendVerbs = [...][2]string{Standard: {"Send to", "Isend to"}, Synchronous: {"Ssend to", "Issend to"}}

// Send sends a message, and waits until its buffer is free.
func (c *Comm) Send(ctx context.Context, dst, tag int, buf elem.Buffer, mode Mode) error {
	if c == nil {
		return ErrNil
	}
	a := args{verb: sendVerbs[mode][0], comm: c, rank: dst, tag: tag, buf: buf}
	if err := c.check(dst, tag, buf.Type, false); err != nil {
		return a.wrap(err)
	}
	e := c.ep.Engine
	e.Lock()
	o, err := c.startSend(ctx, &a, mode, 0)
	if o != nil {
		o.await(ctx)
		_, err = o.collect()
	}
	e.Unlock()
	return err
}

// Isend starts a send.
func (c *Comm) Isend(dst, tag int, buf elem.Buffer, mode Mode) *Request {
	if c == nil {
		return Completed(Status{}, ErrNil)
	}
	a := args{verb: sendVerbs[mode][1], comm: c, rank: dst, tag: tag, buf: buf}
	if err := c.check(dst, tag, buf.Type, false); err != nil {
		return Completed(Status{}, a.wrap(err))
	}
	e := c.ep.Engine
	e.Lock()
	r := c.ep.NewRequest()
	if o, err := c.startSend(context.Background(), &a, mode, transport.Mergeable); o != nil {
		r.adopt(o)
	} else {
		r.setResult(Status{}, err)
	}
	e.Unlock()
	return r
}

// startSend begins a send on a user's behalf. It returns no op if the send is
// over already.
func (c *Comm) startSend(ctx context.Context, a *args, mode Mode, flags transport.SendFlags) (*op, error) {
	err := c.usable()
	if err == nil && a.rank != Null {
		var o *op
		h := engine.Header{Scope: c.context, Place: place(a.tag, uint32(a.buf.Type.Signature))}
		if o, err = c.ep.send(ctx, a, h, mode, flags); err == nil {
			return o, nil
		}
	}
	if err != nil {
		return nil, a.wrap(err)
	}
	return nil, nil
}

// place packs a message's tag with its signature, which lets the receiver check that
// it expects the same kind of thing.
func place(tag int, signature uint32) uint64 { return uint64(uint32(tag))<<32 | uint64(signature) }

// send chooses the protocol for a message whose envelope is in h.
func (ep *Endpoint) send(ctx context.Context, a *args, h engine.Header, mode Mode, flags transport.SendFlags) (*op, error) {
	p := &ep.peers[a.comm.group.World(a.rank)]
	a.peerState = p
	size := a.buf.Len()
	eager := mode == Standard && size <= p.eagerBytes
	if eager && p.credit < charge(size) {
		ep.Engine.Poll() // more may have come back
		eager = p.credit >= charge(size)
	}
	if err := p.Err(); err != nil {
		return nil, err
	}
	if eager {
		p.sentCount++
		return ep.sendEager(a, h, flags), nil
	}
	if err := ctx.Err(); err != nil {
		return nil, err // an offer withdrawn at once could only spoil a receive
	}
	p.sentCount++
	return ep.offer(a, h, flags), nil
}

func (ep *Endpoint) sendEager(a *args, h engine.Header, flags transport.SendFlags) *op {
	p, size := a.peerState, a.buf.Len()
	p.credit -= charge(size)
	h.Kind = engine.KindEager
	var staged *pool.Buffer
	body := a.buf.Direct(0, size)
	if len(body) < size {
		staged = pool.Get(size)
		body = staged.B
		a.buf.Pack(body, 0)
	}
	if p.TrySend(h, body, flags) {
		pool.Put(staged)
		return nil
	}
	o := ep.newOp(a)
	o.stage, o.staged = queued, staged
	p.Enqueue(h, body, flags, o)
	return o
}

func (ep *Endpoint) offer(a *args, h engine.Header, flags transport.SendFlags) *op {
	o, p := ep.newOp(a), a.peerState
	h.Kind, h.ID, h.Size = engine.KindOffer, p.NewID(), uint64(a.buf.Len())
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
	p.Post(h, nil, flags|transport.Urgent)
	return o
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
	delete(o.peerState.sends, id)
	if o.comm.ep.Engine.Err() == nil { // or else the goodbye says it all
		o.peerState.Post(engine.Header{Kind: engine.KindWithdraw, ID: id}, nil, transport.Urgent)
	}
}

// Sendrecv sends one message and receives another, and waits for both.
func (c *Comm) Sendrecv(ctx context.Context, dst, sendTag int, send elem.Buffer, src, recvTag int, recv elem.Buffer) (Status, error) {
	if c == nil {
		return Status{}, ErrNil
	}
	out := args{verb: "Sendrecv to", comm: c, rank: dst, tag: sendTag, buf: send}
	in := args{verb: "Sendrecv from", comm: c, rank: src, tag: recvTag, buf: recv}
	if err := c.check(dst, sendTag, send.Type, false); err != nil {
		return Status{}, out.wrap(err)
	}
	if err := c.check(src, recvTag, recv.Type, true); err != nil {
		return Status{}, in.wrap(err)
	}
	if elem.Overlap(send.Mem, recv.Mem) {
		staged := pool.Get(send.Len())
		defer pool.Put(staged)
		out.buf = send.CopyTo(staged.B)
	}

	e := c.ep.Engine
	e.Lock()
	defer e.Unlock()
	sent, sendErr := c.startSend(ctx, &out, Standard, 0)
	received := c.startRecv(&in)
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
