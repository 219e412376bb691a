package pt2pt

import (
	"context"
	"math"
	"sync/atomic"

	"github.com/weft/weft/internal/base/errs"
	"github.com/weft/weft/internal/engine"
)

// Request is the user's handle on a nonblocking operation. It is the one allocation
// that such a call makes, and the garbage collector's work grows with its size, so it
// is kept to 32 bytes. Once it is done, nothing in it changes.
type Request struct {
	ep     *Endpoint
	detail *detail

	// The state is stored atomically once the user has the request. In a lineup, it is
	// linedUp plus the world rank of the source.
	state        uint32
	source, tag  int32
	count, bytes uint16
}

// The states of a request.
const (
	pending = iota
	finished
	linedUp
)

// maxShortBytes is the longest message whose status fits in a Request.
const maxShortBytes = math.MaxUint16

// detail holds what a request needs only while it has an op or a waiter, or for a
// result that is an error or is long.
type detail struct {
	op       *op // if it is a send or a receive
	finished engine.Signal
	done     chan struct{}
	next     *detail // among the spare ones

	count int
	bytes int64
	err   error
}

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
func Completed(status Status, err error) *Request {
	r := new(Request)
	r.setResult(status, err)
	return r
}

func (r *Request) isDone() bool { return atomic.LoadUint32(&r.state) == finished }

// details returns the detail of a pending request. The lock is held.
func (r *Request) details() *detail {
	if r.detail == nil {
		r.detail = r.ep.spareDetail
		if r.detail == nil {
			r.detail = new(detail)
		}
		r.ep.spareDetail = r.detail.next
	}
	return r.detail
}

// adopt makes r stand for an op. The lock is held.
func (r *Request) adopt(o *op) {
	if o.stage == done {
		r.setResult(o.collect())
	} else {
		r.details().op, o.request = o, r
	}
}

// op returns the op of a request that is a pending send or receive, or nil. The lock is held.
func (r *Request) op() *op {
	if r.state >= linedUp {
		r.ep.postLineup(&r.ep.peers[r.state-linedUp])
	}
	if r.detail == nil {
		return nil
	}
	return r.detail.op
}

// FinishAtOnce completes a request that its caller has not seen yet.
func (r *Request) FinishAtOnce(err error) { r.setResult(Status{}, err) }

// setResult completes a request that has no detail.
func (r *Request) setResult(status Status, err error) {
	r.source, r.tag, r.count, r.bytes = int32(status.Source), int32(status.Tag), uint16(status.Count), uint16(status.Bytes)
	if err != nil || status.Bytes > maxShortBytes {
		r.detail = &detail{count: status.Count, bytes: status.Bytes, err: err}
	}
	atomic.StoreUint32(&r.state, finished)
}

// Finish completes a pending request. The lock is held.
func (r *Request) Finish(status Status, err error) {
	ep, d := r.ep, r.detail
	r.detail = nil
	r.setResult(status, err)
	ep.Engine.Notify(&ep.anyDone)
	if d == nil {
		return
	}
	if d.done != nil {
		close(d.done)
		ep.Engine.Await(-1)
	}
	ep.Engine.Notify(&d.finished)
	d.op, d.done, d.next, ep.spareDetail = nil, nil, ep.spareDetail, d
}

// result returns the outcome of a request that is done. Asking for it is a kind
// of waiting, and so ends a burst of sends.
func (r *Request) result() (Status, error) {
	if r.ep != nil && r.ep.Engine.InBurst() {
		r.ep.Engine.EndBurst()
	}
	if d := r.detail; d != nil {
		return Status{int(r.source), int(r.tag), d.count, d.bytes}, d.err
	}
	return Status{int(r.source), int(r.tag), int(r.count), int64(r.bytes)}, nil
}

// Wait waits until r is done or ctx ends.
func (r *Request) Wait(ctx context.Context) (Status, error) {
	if r == nil {
		return nullStatus, nil
	}
	if !r.isDone() {
		e := r.ep.Engine
		e.Lock()
		err := r.await(ctx)
		e.Unlock()
		if err != nil {
			return Status{}, err
		}
	}
	return r.result()
}

// await is Wait with the lock held.
func (r *Request) await(ctx context.Context) error {
	if r.state >= linedUp {
		r.ep.drain(&r.ep.peers[r.state-linedUp], r)
	}
	for !r.isDone() {
		if err := r.ep.Engine.Wait(ctx, &r.details().finished); err != nil {
			if o := r.op(); o != nil {
				return o.wrap(err)
			}
			return err
		}
	}
	return nil
}

// Test makes what progress it can, and reports whether r is done.
func (r *Request) Test() (Status, bool, error) {
	if r == nil {
		return nullStatus, true, nil
	}
	if !r.isDone() {
		e := r.ep.Engine
		e.Lock()
		e.Poll()
		e.Unlock()
		if !r.isDone() {
			return Status{}, false, nil
		}
	}
	status, err := r.result()
	return status, true, err
}

var closedChannel = func() chan struct{} {
	c := make(chan struct{})
	close(c)
	return c
}()

// Done returns a channel that is closed when r is done.
func (r *Request) Done() <-chan struct{} {
	if r == nil || r.isDone() {
		return closedChannel
	}
	e := r.ep.Engine
	e.Lock()
	defer e.Unlock()
	e.Poll()
	if r.isDone() {
		return closedChannel
	}
	d := r.details()
	if d.done == nil {
		d.done = make(chan struct{})
		e.Await(+1)
	}
	return d.done
}

// Cancel withdraws a receive that has no message yet, and reports whether it did.
func (r *Request) Cancel() bool {
	if r == nil || r.isDone() {
		return false
	}
	e := r.ep.Engine
	e.Lock()
	defer e.Unlock()
	e.Poll()
	o := r.op()
	if o == nil || o.stage != posted {
		return false
	}
	o.abandon(errs.ErrCanceled)
	return true
}
