package pt2pt

import (
	"context"
	"errors"
	"reflect"
	"sync/atomic"

	"github.com/weft/weft/internal/engine"
	"github.com/weft/weft/internal/fault"
)

// Request is the user's handle on a nonblocking operation. It is the one
// allocation that such a call makes, so it is kept to 64 bytes. Once done is
// set, nothing in it changes.
type Request struct {
	done        atomic.Bool
	linedUp     int32 // if it began in a lineup and has no op, one more than the world rank of its source
	source, tag int32
	count       int
	bytes       int64
	rare        *rarities

	ep       *Endpoint
	op       *op // if it is a send or a receive, and pending
	finished engine.Signal
}

// rarities holds what most requests never need.
type rarities struct {
	err  error
	done chan struct{}
}

// A requestSlab hands out requests that were allocated together, which costs a
// fraction of allocating each. None is ever reused.
type requestSlab struct {
	requests *[slabRequests]Request
	left     int
}

const slabRequests = 31 // with the allocator's header, these fill a size class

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
	r.settle(status, err)
	return r
}

// adopt makes r stand for an op. The lock is held.
func (r *Request) adopt(o *op) {
	if o.stage == done {
		r.settle(o.collect())
	} else {
		r.op, o.request = o, r
	}
}

// Settle completes a request that its caller has not seen yet.
func (r *Request) Settle(err error) { r.settle(Status{}, err) }

// settle completes a request that nobody waits for yet.
func (r *Request) settle(status Status, err error) {
	r.source, r.tag, r.count, r.bytes = int32(status.Source), int32(status.Tag), status.Count, status.Bytes
	if err != nil {
		if r.rare == nil {
			r.rare = new(rarities)
		}
		r.rare.err = err
	}
	r.done.Store(true)
}

// Finish completes a pending request. The lock is held.
func (r *Request) Finish(status Status, err error) {
	e := r.ep.Engine
	r.op = nil
	r.settle(status, err)
	if r.rare != nil && r.rare.done != nil {
		close(r.rare.done)
		e.Await(-1)
	}
	e.Notify(&r.finished)
	e.Notify(&r.ep.anyDone)
}

// result returns the outcome of a request that is done. Asking for it is a kind
// of waiting, and so ends a burst of sends.
func (r *Request) result() (status Status, err error) {
	if r.ep != nil {
		r.ep.Engine.EndBurst()
	}
	if r.rare != nil {
		err = r.rare.err
	}
	return Status{int(r.source), int(r.tag), r.count, r.bytes}, err
}

// Wait waits until r is done or ctx ends.
func (r *Request) Wait(ctx context.Context) (Status, error) {
	if r == nil {
		return nullStatus, nil
	}
	if !r.done.Load() {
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
	if r.linedUp != 0 && !r.done.Load() {
		r.ep.drain(r)
	}
	for !r.done.Load() {
		if err := r.ep.Engine.Wait(ctx, &r.finished); err != nil {
			if r.post(); r.op != nil {
				return r.op.wrap(err)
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
	if !r.done.Load() {
		e := r.ep.Engine
		e.Lock()
		e.Poll()
		e.Unlock()
		if !r.done.Load() {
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
	if r == nil || r.done.Load() {
		return closedChannel
	}
	e := r.ep.Engine
	e.Lock()
	defer e.Unlock()
	if e.Poll(); r.done.Load() {
		return closedChannel
	}
	if r.post(); r.rare == nil {
		r.rare = &rarities{done: make(chan struct{})}
		e.Await(+1)
	}
	return r.rare.done
}

// Cancel withdraws a receive that has no message yet, and reports whether it did.
func (r *Request) Cancel() bool {
	if r == nil || r.done.Load() {
		return false
	}
	e := r.ep.Engine
	e.Lock()
	defer e.Unlock()
	e.Poll()
	if r.post(); r.op == nil || r.op.stage != posted {
		return false
	}
	r.op.abandon(fault.ErrCanceled)
	return true
}

// WaitAll waits for every request that is not nil, and joins their errors.
func WaitAll(ctx context.Context, reqs []*Request) error {
	var errs []error
	for _, r := range reqs {
		if r != nil && r.done.Load() && r.rare == nil && (r.ep == nil || !r.ep.Engine.InBurst()) {
			continue
		}
		if _, err := r.Wait(ctx); err != nil {
			if errs = append(errs, err); !r.done.Load() {
				break
			}
		}
	}
	return errors.Join(errs...)
}

// WaitAny waits for any request that is not nil, and returns its index.
func WaitAny(ctx context.Context, reqs []*Request) (int, Status, error) {
	for {
		var ep *Endpoint
		manyJobs := false
		for i, r := range reqs {
			switch {
			case r == nil:
			case r.done.Load():
				status, err := r.result()
				return i, status, err
			default:
				manyJobs = manyJobs || ep != nil && ep != r.ep
				ep = r.ep
			}
		}
		var err error
		switch {
		case ep == nil:
			return Undefined, nullStatus, nil
		case manyJobs:
			err = selectAny(ctx, reqs)
		default:
			err = awaitAny(ctx, ep, reqs)
		}
		if err != nil {
			return Undefined, Status{}, err
		}
	}
}

// awaitAny returns when one of the requests, all of one endpoint, may be done.
func awaitAny(ctx context.Context, ep *Endpoint, reqs []*Request) error {
	ep.Engine.Lock()
	defer ep.Engine.Unlock()
	for _, r := range reqs {
		if r != nil && r.done.Load() {
			return nil
		}
	}
	return ep.Engine.Wait(ctx, &ep.anyDone)
}

// selectAny is awaitAny for requests of several jobs, which no one engine serves.
func selectAny(ctx context.Context, reqs []*Request) error {
	cases := []reflect.SelectCase{{Dir: reflect.SelectRecv, Chan: reflect.ValueOf(ctx.Done())}}
	for _, r := range reqs {
		if r != nil {
			cases = append(cases, reflect.SelectCase{Dir: reflect.SelectRecv, Chan: reflect.ValueOf(r.Done())})
		}
	}
	if chosen, _, _ := reflect.Select(cases); chosen == 0 {
		return ctx.Err()
	}
	return nil
}
