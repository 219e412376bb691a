package pt2pt

import (
	"context"
	"sync/atomic"
	"unsafe"

	"github.com/weft/weft/internal/base/errs"
	"github.com/weft/weft/internal/elem"
)

// Request is the user's handle on a nonblocking operation. It is the one allocation that
// such a call makes, and how often garbage is collected grows with its size. So it is one
// word, and requests that end alike share their state.
type Request struct {
	state *requestState // accessed atomically once the user has the request
}

// A requestState never changes while a request points to it, except that the lock guards
// the status and the error in an op's own.
type requestState struct {
	phase  phase
	ep     *Endpoint
	op     *op // nil once it has finished, and for another layer's until it needs one
	status Status
	err    error
}

type phase uint8

const (
	pending  phase = iota
	finished       // for good
	inactive       // it is persistent, and its op has its last result
)

// The casts let a fresh request be set by a plain store, which atomic.Pointer does not allow.

func (r *Request) load() *requestState {
	return (*requestState)(atomic.LoadPointer((*unsafe.Pointer)(unsafe.Pointer(&r.state))))
}

func (r *Request) publish(s *requestState) {
	atomic.StorePointer((*unsafe.Pointer)(unsafe.Pointer(&r.state)), unsafe.Pointer(s))
}

// requests is where an endpoint's requests and their states come from. Both are allocated
// many at a time, which costs a fraction of allocating each. None is ever reused.
type requests struct {
	fresh       *[slabRequests]Request
	left        uint8 // of those
	freshStates []requestState

	foreign   *requestState     // of another layer's pending requests
	noStatus  *requestState     // of a success with nothing to report
	successes [64]*requestState // of others lately, by a hash of their status
}

// With the allocator's header, these about fill size classes.
const slabRequests, slabStates = 255, 28

func (ep *Endpoint) initRequests() {
	ep.foreign, ep.noStatus = &requestState{ep: ep}, &requestState{phase: finished, ep: ep}
	for i := range ep.successes {
		ep.successes[i] = ep.noStatus
	}
}

func (q *requests) newRequest(s *requestState) *Request {
	if q.left == 0 {
		q.fresh, q.left = new([slabRequests]Request), slabRequests
	}
	q.left--
	r := &q.fresh[q.left]
	r.state = s
	return r
}

// success returns the state of a request that has finished with the given status.
func (ep *Endpoint) success(status *Status) *requestState {
	latest := &ep.successes[uint(status.Source*5+status.Tag)%uint(len(ep.successes))]
	if was := &(*latest).status; was.Source != status.Source || was.Tag != status.Tag || was.Bytes != status.Bytes || was.Count != status.Count {
		if len(ep.freshStates) == 0 {
			ep.freshStates = make([]requestState, slabStates)
		}
		*latest, ep.freshStates = &ep.freshStates[0], ep.freshStates[1:]
		(*latest).phase, (*latest).ep, (*latest).status = finished, ep, *status
	}
	return *latest
}

// NewRequest returns a pending request for another layer. The lock is held.
func (ep *Endpoint) NewRequest() *Request { return ep.newRequest(ep.foreign) }

// Completed returns a request that is over already.
func Completed(err error) *Request { return &Request{&requestState{phase: finished, err: err}} }

func (r *Request) isDone() bool { return r == nil || r.load().phase != pending }

// endpoint returns that of a request which is not nil. It is nil for one from Completed.
func (r *Request) endpoint() *Endpoint { return r.load().ep }

// pendingOp returns the op of a pending request, with its extension. The lock is held.
func (r *Request) pendingOp() *op {
	if r.state.op == nil {
		o := r.state.ep.blankOp().prepare(foreign, nil, 0, 0, elem.Buffer{})
		o.request = r
		r.publish(&o.requestState)
	}
	r.state.op.extend()
	return r.state.op
}

// Finish completes a pending request of another layer. The lock is held.
func (r *Request) Finish(err error) {
	if ep := r.state.ep; r.state.op == nil && err == nil {
		r.publish(ep.noStatus)
		ep.Engine.Notify(&ep.anyDone)
		return
	}
	r.pendingOp().finish(err)
}

// finishRarely follows the end of r's op if that has failed, is persistent, or has a channel.
func (r *Request) finishRarely(o *op) {
	ep := o.ep
	if o.err != nil {
		o.err = o.wrap(o.err)
	}
	if o.extension != nil && o.inactive != nil {
		r.publish(&o.inactive.requestState)
	} else {
		r.publish(&requestState{phase: finished, ep: ep, status: o.status, err: o.err})
		o.request, o.err = nil, nil
		ep.recycle(o)
	}
	if o.extension != nil && o.done != nil {
		close(o.done)
		o.done = nil
		ep.Engine.Await(o.topic(), -1)
	}
	ep.Engine.Notify(&ep.anyDone)
}

// result returns the outcome of a request that is done. Asking for it is a kind
// of waiting, and so ends a burst of sends.
func (r *Request) result() (Status, error) {
	if r == nil {
		return nullStatus, nil
	}
	s := r.load()
	if s.ep != nil && s.ep.Engine.InBurst() {
		s.ep.Engine.EndBurst()
	}
	s.ep.observeResult(r)
	if s.phase == finished {
		return s.status, s.err
	}
	s.ep.Engine.Lock()
	status, err := s.op.status, s.op.err
	s.ep.Engine.Unlock()
	return status, err
}

// Wait waits until r is done or ctx ends.
func (r *Request) Wait(ctx context.Context) (Status, error) {
	if ep := profiled(r); ep != nil {
		defer ep.endWaiting(ep.beginWaiting())
	}
	return r.wait(ctx)
}

func (r *Request) wait(ctx context.Context) (Status, error) {
	if !r.isDone() {
		if err := r.await(ctx); err != nil {
			return Status{}, err
		}
	}
	return r.result()
}

func (r *Request) await(ctx context.Context) (err error) {
	e := r.endpoint().Engine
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
	_, status, done, err := TestAny([]*Request{r})
	return status, done, err
}

var closedChannel = func() chan struct{} {
	c := make(chan struct{})
	close(c)
	return c
}()

// Done returns a channel that is closed when r is done.
func (r *Request) Done() <-chan struct{} {
	if r != nil {
		r.endpoint().observeResult(r)
	}
	if r.isDone() {
		return closedChannel
	}
	e := r.endpoint().Engine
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
	e := r.endpoint().Engine
	e.Lock()
	defer e.Unlock()
	e.Poll()
	o := r.state.op
	if o == nil || o.stage != posted {
		return false
	}
	if k := o.ep.checker; k != nil {
		k.collected(r)
	}
	o.abandon(errs.ErrCanceled)
	return true
}
