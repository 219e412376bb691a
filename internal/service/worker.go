package service

import (
	"context"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/weft/weft/internal/base/clock"
	"github.com/weft/weft/internal/base/errs"
	"github.com/weft/weft/internal/engine"
)

// A worker with nothing to do waits in the engine like any caller. So the goroutine that finds a
// request in a link is most often the one that runs its handler. While it does, the endpoint's
// topic wakes the rank for further requests, each of which summons another worker.
type workers struct {
	serving  bool
	idle     []*engine.Signal // the last is the first to be summoned
	summoned bool             // a worker is on its way to the runnable requests
	running  int              // handlers
}

const (
	maxIdleWorkers = 16

	// After a handler that takes longer, requests are worth the waking of other threads.
	quickTime = 5 * time.Microsecond
)

// Serve lets handlers run. It takes the lock itself.
func (ep *Endpoint) Serve() {
	ep.engine.Lock()
	defer ep.engine.Unlock()
	ep.serving = true
	ep.summon()
}

// summon makes sure that a worker comes for the first runnable request. That one summons the next.
func (ep *Endpoint) summon() {
	if ep.summoned || ep.runnable.Empty() || !ep.serving || ep.err != nil {
		return
	}
	ep.summoned = true
	if last := len(ep.idle) - 1; last >= 0 {
		ep.engine.Notify(ep.idle[last])
		ep.idle = ep.idle[:last]
		return
	}
	go ep.work()
	ep.engine.ExpectGoroutine()
}

func (ep *Endpoint) dismissWorkers() {
	for _, s := range ep.idle {
		ep.engine.Notify(s)
	}
	ep.idle = nil
}

func (ep *Endpoint) work() {
	var summons engine.Signal
	ep.engine.Lock()
	defer ep.engine.Unlock()
	defer ep.summon() // in case a handler ends this goroutine
	for ep.summoned = false; ep.err == nil; {
		if next := ep.runnable.Front(); next != nil {
			next.Remove()
			ep.take(next.Value)
			continue
		}
		if len(ep.idle) == maxIdleWorkers {
			return
		}
		ep.idle = append(ep.idle, &summons)
		ep.engine.WaitForWork(&summons, ep.topic)
		ep.summoned = false
	}
}

// take runs a request that has a place, unless its caller has fallen behind since it got that.
func (ep *Endpoint) take(r *request) {
	if r.from.isBehind() {
		r.from.stalled.PushBack(&r.node)
		ep.vacate(r)
		return
	}
	ep.summon()
	ep.run(r)
}

// run calls a request's handler without the lock, and answers however that ends.
func (ep *Endpoint) run(r *request) {
	var reply []byte
	o, began := panicked, clock.Now()
	r.running = true
	ep.running++
	ep.engine.Unlock()
	defer func() {
		if o == panicked {
			reply = ep.explainPanic(r, recover())
		}
		r.returned.Store(true)
		r.end(context.Canceled)
		slow := clock.Now().Sub(began) > quickTime
		ep.engine.Lock()
		ep.finish(r, o, reply)
		if slow {
			ep.engine.PollIfSent()
		}
	}()
	o, reply = r.handle()
}

// handle needs no lock.
func (r *request) handle() (outcome, []byte) {
	body := r.body
	r.body = nil // the context may be kept for longer
	reply, err := r.handler(r, r.from.rank, body)
	if err == nil && len(reply) > MaxBytes {
		err = fmt.Errorf("%w: the reply has %d bytes, and the limit is %d", errs.ErrCount, len(reply), MaxBytes)
	}
	if err != nil {
		return outcomeOf(err), errorText(err.Error())
	}
	return replied, reply
}

func errorText(text string) []byte { return []byte(text[:min(len(text), maxErrorBytes)]) }

// explainPanic logs the stack, and returns what the caller is told. It needs no lock.
func (ep *Endpoint) explainPanic(r *request, value any) []byte {
	text := "it called runtime.Goexit"
	if value != nil {
		text = fmt.Sprint(value)
	}
	ep.engine.Logger().Error("a handler has panicked", "caller", r.from.Rank, "panic", text, "stack", string(debug.Stack()))
	return errorText(text)
}

func (ep *Endpoint) finish(r *request, o outcome, reply []byte) {
	if r.dropped {
		o, reply = dropped, nil
	}
	r.answer(o, reply)
	ep.vacate(r)
	ep.running--
	if ep.running == 0 && ep.err != nil {
		ep.engine.Notify(&ep.quiet)
	}
}
