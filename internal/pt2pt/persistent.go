package pt2pt

import (
	"context"
	"errors"
	"sync/atomic"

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
	r := &Request{ep: c.ep, state: inactive}
	r.adopt(&op{verb: v, stage: done, comm: c, rank: rank, tag: tag, buf: buf, status: nullStatus})
	return r, nil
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
	if r.ep == nil {
		return errNotPersistent
	}
	e := r.ep.Engine
	e.Lock()
	switch o := r.op; {
	case o == nil || o.verb != sendInit && o.verb != recvInit:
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
	if o.verb == sendInit && o.comm.trySend(o.rank, o.tag, o.buf, transport.Mergeable) {
		return
	}
	o.stage = starting
	atomic.StoreUint32(&o.request.state, pending)
	if o.verb == sendInit {
		o.startSend(context.Background(), transport.Mergeable)
	} else {
		o.startRecv()
	}
}

// lastResult returns that of a persistent request.
func (r *Request) lastResult() (Status, error) {
	e := r.ep.Engine
	e.Lock()
	status, err := r.op.status, r.op.err
	e.Unlock()
	return status, err
}
