package pt2pt

import (
	"context"
	"errors"

	"github.com/weft/weft/internal/elem"
	"github.com/weft/weft/internal/transport"
)

// SendInit returns an inactive request that each Start makes an Isend.
func (c *Comm) SendInit(dst, tag int, buf elem.Buffer) (*Request, error) {
	return c.persistent(sendInit, dst, tag, buf)
}

// RecvInit returns an inactive request that each Start makes an Irecv.
func (c *Comm) RecvInit(src, tag int, buf elem.Buffer) (*Request, error) {
	return c.persistent(recvInit, src, tag, buf)
}

// persistent makes a request that keeps its op for good.
func (c *Comm) persistent(v verb, rank, tag int, buf elem.Buffer) (*Request, error) {
	if c == nil {
		return nil, ErrNil
	}
	if err := c.check(v, rank, tag, buf.Type); err != nil {
		return nil, c.wrapCall(v, rank, tag, err)
	}
	c.ep.Engine.Lock()
	defer c.ep.Engine.Unlock()
	o := c.newOp(v, rank, tag, buf)
	o.stage, o.status, o.inactive = done, nullStatus, &requestState{phase: inactive, ep: c.ep, op: o}
	o.request = &Request{o.inactive}
	return o.request, nil
}

var (
	errNotPersistent = errors.New("weft: Start: the request is not a persistent one")
	errActive        = errors.New("it has been started, and has not completed")
)

// Start begins a persistent request's operation.
func (r *Request) Start() (err error) {
	if r == nil {
		return nil
	}
	if r.load().phase == finished {
		return errNotPersistent
	}
	e := r.endpoint().Engine
	e.Lock()
	switch o := r.state.op; {
	case o == nil || o.inactive == nil:
		err = errNotPersistent
	case o.stage != done:
		err = o.comm.wrapCall(o.verb, o.rank, o.tag, errActive)
	default:
		o.restart()
	}
	e.Unlock()
	return err
}

func (o *op) restart() {
	o.status, o.err = Status{}, nil
	c, t := o.comm, o.buf.Type
	if o.verb == sendInit && c.ordinary(o.rank, o.tag, t) && c.member(o.rank).trySend(c.eager(o.tag, t), o.buf, transport.Mergeable) {
		return
	}
	o.stage = starting
	o.request.publish(&o.requestState)
	o.start(context.Background(), transport.Mergeable)
}
