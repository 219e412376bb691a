package service

import (
	"context"
	"sync"
	"time"
)

// A lifetime is the part of a handler's context that ends. Most handlers never look at it, so the
// channel and the timer are made on first use.
type lifetime struct {
	deadline time.Time

	mu     sync.Mutex
	err    error // why it has ended, unless that is only known to ctx
	ctx    context.Context
	cancel context.CancelCauseFunc
	timer  *time.Timer
}

// started returns a context that ends with l, and whose cause is l's error.
func (l *lifetime) started() context.Context {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ctx != nil {
		return l.ctx
	}
	l.ctx, l.cancel = context.WithCancelCause(context.Background())
	switch left := time.Until(l.deadline); {
	case l.err != nil:
		l.cancel(l.err)
	case l.deadline.IsZero():
	case left <= 0:
		l.cancel(context.DeadlineExceeded)
	default:
		l.timer = time.AfterFunc(left, func() { l.end(context.DeadlineExceeded) })
	}
	return l.ctx
}

func (l *lifetime) end(cause error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.err != nil {
		return
	}
	l.err = cause
	if l.cancel != nil {
		l.cancel(cause) // those that wait for it run on goroutines of their own
	}
	if l.timer != nil {
		l.timer.Stop()
	}
}

func (l *lifetime) Deadline() (time.Time, bool) { return l.deadline, !l.deadline.IsZero() }
func (l *lifetime) Done() <-chan struct{}       { return l.started().Done() }
func (l *lifetime) Err() error                  { return context.Cause(l.started()) }

// AfterFunc spares package context a goroutine for each context that is derived from this one.
func (l *lifetime) AfterFunc(f func()) (stop func() bool) { return context.AfterFunc(l.started(), f) }

// requestKey finds, in a context, the request of the handler that it comes from.
type requestKey struct{}

func (r *request) Value(key any) any {
	if key == (requestKey{}) {
		return r
	}
	return r.from.ep.values.Value(key)
}

// EndpointOf returns that of the handler which ctx comes from, or nil. It needs no lock.
func EndpointOf(ctx context.Context) *Endpoint {
	if r, ok := ctx.Value(requestKey{}).(*request); ok {
		return r.from.ep
	}
	return nil
}

// runningRequest returns that of the handler which ctx comes from, unless it has returned. It needs no lock.
func runningRequest(ctx context.Context) *request {
	if r, ok := ctx.Value(requestKey{}).(*request); ok && !r.returned.Load() {
		return r
	}
	return nil
}
