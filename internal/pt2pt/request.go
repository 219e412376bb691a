package pt2pt

import (
	"context"
	"math"
	"sync/atomic"

	"github.com/weft/weft/internal/base/errs"
)

// Request is the user's handle on a nonblocking operation. It is the one allocation
// that such a call makes, and the garbage collector's work grows with its size, so it
// is kept to 32 bytes. Once it has finished, nothing in it changes.
type Request struct {
	ep *Endpoint
	op *op // while it is pending; afterwards only for a result that does not fit here

	state        uint32 // stored atomically once the user has the request
	source, tag  int32
	count, bytes uint16
}

// The states of a request.
const (
	pending  = iota
	finished // for good
	inactive // it is persistent, and its op holds its result under the lock
)

// A requestSlab hands out requests that were allocated together, which costs a
// fraction of allocating each. None is ever reused.
type requestSlab struct {
	requests *[slabRequests]Request
	left     int
}

const slabRequests = 63 // with the allocator's header, these fill a size class

// NewRequest returns a pending request. The lock is held.
func (ep *Endpoint) NewRequest() *Request {
	s := &ep.requests
	if s.left == 0 {
		s.requests, s.left = new([slabRequests]Request), slabRequests
	}
	s.left--
	r := &s.requests[s.left]
	r.ep = ep
	return r
}

// Completed returns a request that is over already.
func Completed(err error) *Request { return &Request{op: &op{err: err}, state: finished} }

func (r *Request) isDone() bool { return r == nil || atomic.LoadUint32(&r.state) != pending }

// adopt makes r stand for an op that has not started, and returns that. The lock is held.
func (r *Request) adopt(o *op) *op {
	r.op, o.request = o, r
	return o
}

// pendingOp returns the op of a pending request. Another layer's gets one only if it needs one.
func (r *Request) pendingOp() *op {
	if r.op == nil {
		o := r.adopt(r.ep.blankOp())
		o.verb, o.stage, o.status = foreign, starting, Status{}
	}
	return r.op
}

// Finish completes a pending request of another layer. The lock is held.
func (r *Request) Finish(err error) {
	if r.op == nil && err == nil {
		atomic.StoreUint32(&r.state, finished)
		r.ep.Engine.Notify(&r.ep.anyDone)
		return
	}
	r.pendingOp().finish(err)
}

// complete follows the end of r's op.
func (r *Request) complete() {
	ep, o, state := r.ep, r.op, uint32(finished)
	if o.err != nil {
		o.err = o.wrap(o.err)
	}
	done := o.done
	switch s := &o.status; {
	case o.verb == sendInit || o.verb == recvInit:
		state = inactive
	case o.err != nil || s.Bytes > math.MaxUint16:
		r.op = &op{status: *s, err: o.err}
		ep.recycle(o)
	default:
		r.op, r.source, r.tag, r.count, r.bytes = nil, int32(s.Source), int32(s.Tag), uint16(s.Count), uint16(s.Bytes)
		ep.recycle(o)
	}
	atomic.StoreUint32(&r.state, state)
	if done != nil {
		o.done = nil
		close(done)
		ep.Engine.Await(o.topic(), -1)
	}
	ep.Engine.Notify(&o.finished)
	ep.Engine.Notify(&ep.anyDone)
}

// result returns the outcome of a request that is done. Asking for it is a kind
// of waiting, and so ends a burst of sends.
func (r *Request) result() (Status, error) {
	if r == nil {
		return nullStatus, nil
	}
	if r.ep != nil && r.ep.Engine.InBurst() {
		r.ep.Engine.EndBurst()
	}
	if atomic.LoadUint32(&r.state) != finished {
		return r.lastResult()
	}
	if o := r.op; o != nil {
		return o.status, o.err
	}
	return Status{int(r.source), int(r.tag), int(r.count), int64(r.bytes)}, nil
}

// Wait waits until r is done or ctx ends.
func (r *Request) Wait(ctx context.Context) (Status, error) {
	if !r.isDone() {
		if err := r.await(ctx); err != nil {
			return Status{}, err
		}
	}
	return r.result()
}

func (r *Request) await(ctx context.Context) (err error) {
	e := r.ep.Engine
	e.Lock()
	for err == nil && !r.isDone() {
		o := r.pendingOp()
		if err = e.WaitFor(ctx, &o.finished, o.topic()); err != nil {
			err = o.wrap(err)
		}
	}
	e.Unlock()
	return err
}

// Test makes what progress it can, and reports whether r is done.
func (r *Request) Test() (Status, bool, error) {
	if !r.isDone() {
		r.ep.poll()
		if !r.isDone() {
			return Status{}, false, nil
		}
	}
	status, err := r.result()
	return status, true, err
}

func (ep *Endpoint) poll() {
	ep.Engine.Lock()
	ep.Engine.Poll()
	ep.Engine.Unlock()
}

var closedChannel = func() chan struct{} {
	c := make(chan struct{})
	close(c)
	return c
}()

// Done returns a channel that is closed when r is done.
func (r *Request) Done() <-chan struct{} {
	if r.isDone() {
		return closedChannel
	}
	e := r.ep.Engine
	e.Lock()
	defer e.Unlock()
	e.Poll()
	if r.isDone() {
		return closedChannel
	}
	o := r.pendingOp()
	if o.done == nil {
		o.done = make(chan struct{})
		e.Await(o.topic(), +1)
	}
	return o.done
}

// Cancel withdraws a receive that has no message yet, and reports whether it did.
func (r *Request) Cancel() bool {
	if r.isDone() {
		return false
	}
	e := r.ep.Engine
	e.Lock()
	defer e.Unlock()
	e.Poll()
	if r.op == nil || r.op.stage != posted {
		return false
	}
	r.op.abandon(errs.ErrCanceled)
	return true
}
