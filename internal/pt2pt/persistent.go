package pt2pt

import (
	"errors"

	"github.com/weft/weft/internal/elem"
	"github.com/weft/weft/internal/transport"
)

// persistence is what a persistent request has besides its op.
type persistence struct {
	requestState // of the request between starts

	// Of a collective.
	name     string
	shape    *Shape
	schedule Schedule
}

// SendInit returns an inactive request that each Start makes an Isend.
func (c *Comm) SendInit(dst, tag int, buf elem.Buffer) (*Request, error) {
	return c.persistent(sendInit, dst, tag, buf)
}

// RecvInit returns an inactive request that each Start makes an Irecv.
func (c *Comm) RecvInit(src, tag int, buf elem.Buffer) (*Request, error) {
	return c.persistent(recvInit, src, tag, buf)
}

func (c *Comm) persistent(v verb, rank, tag int, buf elem.Buffer) (*Request, error) {
	if c == nil {
		return nil, ErrNil
	}
	if err := c.check(v, rank, tag, buf.Type); err != nil {
		return nil, c.wrapCall(v, rank, tag, err)
	}
	return c.keep(v, rank, tag, buf, new(persistence)), nil
}

// Init returns an inactive request that each Start makes a nonblocking collective.
func (c *Comm) Init(name string, shape *Shape, s Schedule) *Request {
	return c.keep(foreign, 0, 0, elem.Buffer{}, &persistence{name: name, shape: shape, schedule: s})
}

// keep makes a request that keeps its op for good.
func (c *Comm) keep(v verb, rank, tag int, buf elem.Buffer, p *persistence) *Request {
	c.ep.Engine.Lock()
	defer c.ep.Engine.Unlock()
	o := c.newOp(v, rank, tag, buf)
	o.extend()
	p.requestState = requestState{phase: inactive, ep: c.ep, op: o}
	o.stage, o.status, o.inactive, o.request = done, nullStatus, p, &Request{&p.requestState}
	return o.request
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
	case o == nil || o.extension == nil || o.inactive == nil:
		err = errNotPersistent
	case o.stage != done && o.verb == foreign:
		err = o.comm.Wrap(o.inactive.name, errActive)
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
	if p := o.inactive; p.schedule != nil {
		c.start(p.name, p.shape, p.schedule, o.request)
	} else {
		o.launch(transport.Mergeable)
	}
}
