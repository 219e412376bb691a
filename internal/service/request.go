package service

import (
	"context"
	"errors"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"github.com/weft/weft/internal/base/idmap"
	"github.com/weft/weft/internal/base/list"
	"github.com/weft/weft/internal/engine"
)

// incoming is what a peer has asked of this rank.
type incoming struct {
	requests idmap.Map[uint32, *request] // those that are unanswered
	owed     []int64                     // their cost, by depth
	replying idmap.Map[uint32, *request] // those whose replies have yet to leave
	unsent   int64                       // the bytes of those
	stalled  list.List[*request]         // those that wait for some of them to do so
}

// A request is the server's record of a call, and the context of its handler.
type request struct {
	node    list.Node[*request]
	from    *peer
	handler Handler
	body    []byte
	in      *engine.Inflow
	out     *engine.Outflow
	cost    int64
	depth   int
	id      uint32
	running bool
	dropped bool // nobody waits for its reply

	returned atomic.Bool // its handler has
	lifetime
}

// admission decides which requests may run. Each depth has places of its own, so a handler never
// waits for a call that waits for its place.
type admission struct {
	depths   []*depth
	runnable list.List[*request] // those that have a place, and no worker yet
}

type depth struct {
	taken  int
	queued list.List[*request]
}

func (p *peer) onRequest(h *engine.Header, body []byte) error {
	ep := p.ep
	size, err := sizeOf(h, body)
	if err != nil {
		return err
	}
	own := ep.grants[ep.comm.Rank()]
	r := &request{from: p, handler: ep.methods[methodID(h.Place)].handler, cost: own.cost(size), depth: int(h.Code), id: h.ID}
	r.node.Value = r
	if r.depth > maxDepth || p.requests.Get(r.id) != nil {
		return errors.New("a request that is nested too deeply, or whose number is in use")
	}
	for len(p.owed) <= r.depth {
		p.owed = append(p.owed, 0)
	}
	if p.owed[r.depth]+r.cost > own.Bytes {
		return errors.New("a request beyond its sender's credit")
	}
	p.owed[r.depth] += r.cost
	p.requests.Put(r.id, r)
	if r.handler == nil {
		r.answer(unknown, nil)
		return nil
	}
	if h.Size != 0 {
		r.deadline = time.Now().Add(time.Duration(min(h.Size, math.MaxInt64)))
	}
	if r.body, r.in, err = p.receive(h, body, size, (*requestIn)(r)); err != nil {
		return err
	}
	if r.in == nil {
		ep.admit(r)
		ep.summon()
	}
	return nil
}

// requestIn is a request as the owner of the flow that brings its body.
type requestIn request

func (r *requestIn) Flowed() {
	r.in = nil
	r.from.ep.admit((*request)(r))
	r.from.ep.summon()
}

// admit gives a whole request a place, or has it wait for one.
func (ep *Endpoint) admit(r *request) {
	for len(ep.depths) <= r.depth {
		ep.depths = append(ep.depths, new(depth))
	}
	switch d := ep.depths[r.depth]; {
	case r.from.isBehind():
		r.from.stalled.PushBack(&r.node)
	case d.taken == ep.maxHandlers:
		d.queued.PushBack(&r.node)
	default:
		d.taken++
		ep.runnable.PushBack(&r.node)
	}
}

// vacate gives a request's place to the next that waits.
func (ep *Endpoint) vacate(r *request) {
	d := ep.depths[r.depth]
	for d.taken--; d.taken < ep.maxHandlers && !d.queued.Empty(); {
		next := d.queued.Front()
		next.Remove()
		ep.admit(next.Value)
	}
}

// isBehind reports whether the peer has so much to read that making more replies would only hoard them.
func (p *peer) isBehind() bool { return p.unsent > p.ep.grants[p.ep.comm.Rank()].Bytes }

// answer sends the response, unless that has been done.
func (r *request) answer(o outcome, body []byte) {
	p := r.from
	if p.requests.Get(r.id) != r || p.ep.engine.Err() != nil { // a caller hears best from the link that this rank has gone
		return
	}
	p.requests.Delete(r.id)
	p.owed[r.depth] -= r.cost
	h := engine.Header{Kind: engine.KindResponse, Code: uint16(o), ID: r.id, Scope: p.ep.comm.Context()}
	if r.out = p.send(&h, body, (*replyOut)(r)); r.out != nil {
		p.replying.Put(r.id, r)
		p.unsent += int64(len(body))
	}
}

// replyOut is a request as the owner of its reply's flow.
type replyOut request

func (r *replyOut) Flowed() {
	p := r.from
	p.replying.Delete(r.id)
	p.unsent -= int64(r.out.Size)
	r.out = nil
	for !p.isBehind() && !p.stalled.Empty() {
		next := p.stalled.Front()
		next.Remove()
		p.ep.admit(next.Value)
	}
	p.ep.summon()
}

func (p *peer) onCancel(h *engine.Header, _ []byte) error {
	r := p.requests.Get(h.ID)
	if r == nil {
		if r := p.replying.Get(h.ID); r != nil && p.Stop(r.out) {
			(*replyOut)(r).Flowed()
		}
		return nil
	}
	cause := context.Canceled
	if h.Code == 1 {
		cause = context.DeadlineExceeded
	}
	r.drop(cause)
	if !r.running {
		r.answer(dropped, nil)
	}
	p.ep.summon()
	return nil
}

// drop tells a request's handler to stop, or keeps it from starting.
func (r *request) drop(cause error) {
	ep := r.from.ep
	r.dropped = true
	r.end(cause)
	if r.in != nil {
		r.from.Ignore(r.in)
	}
	if in := r.node.List(); in != nil {
		r.node.Remove()
		if in == &ep.runnable {
			ep.vacate(r)
		}
	}
}

// dropRequests answers all of the peer's at once, even those whose handlers still run.
func (p *peer) dropRequests() {
	for _, r := range slices.Collect(p.requests.Values()) {
		r.drop(context.Canceled)
		r.answer(closed, nil)
	}
	p.ep.summon()
}
