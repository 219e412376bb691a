package pt2pt

import (
	"sync/atomic"

	"github.com/weft/weft/internal/elem"
	"github.com/weft/weft/internal/engine"
	"github.com/weft/weft/internal/transport"
)

// Messages mostly arrive in the order of their receives. So an ordinary Irecv is not
// posted, but joins its source's lineup, where a message is compared with the first
// alone. Two things hold for a receive in a lineup:
//
//   - It is later than every posted receive that could take the same message.
//   - No waiting message fits it.
//
// Whatever would break either, or needs to find the receive, posts the lineup first.

// expected is a receive in a lineup.
type expected struct {
	request *Request
	comm    *Comm
	buf     elem.Buffer

	scope, place uint64 // in the header of the message that it expects
}

const (
	// maxLineup bounds the memory that a partner keeps for its lineup.
	maxLineup = 1024
	// maxDrain bounds how long a waiter serves one lineup and nothing else.
	maxDrain = 128
)

// makeRoom readies a lineup for one more, and reports false if it is too long.
func (ep *Endpoint) makeRoom(p *partner) bool {
	if p.lineup.Len() == maxLineup {
		return false
	}
	if p.lineup.Full() {
		p.lineup.Grow()
	}
	if !p.listed {
		p.listed, ep.lineups = true, append(ep.lineups, p)
	}
	return true
}

// postLineup turns a partner's lineup into posted receives.
func (ep *Endpoint) postLineup(p *partner) {
	for p.lineup.Len() > 0 {
		x := p.lineup.Pop()
		r := x.request
		o := ep.newOp(&args{verb: irecvVerb, comm: x.comm, rank: int(r.source), tag: int(r.tag), buf: x.buf, partner: p})
		o.stage, o.envelope = posted, envelope{x.scope, int32(p.Rank), r.tag}
		r.adopt(o)
		atomic.StoreUint32(&r.state, pending)
		ep.posted.add(o)
	}
}

func (ep *Endpoint) postLineups() {
	for _, p := range ep.lineups {
		ep.postLineup(p)
		p.listed = false
	}
	ep.lineups = ep.lineups[:0]
}

// arriveInTurn gives an eager message that no posted receive fits to the first of a
// lineup, if that expects it.
func (ep *Endpoint) arriveInTurn(from *partner, h *engine.Header, body []byte) bool {
	x := from.lineup.At(0)
	if h.Place != x.place || h.Scope != x.scope || len(body) > min(len(x.buf.Mem), maxShortBytes) {
		return false
	}
	ep.fulfil(from, x, copy(x.buf.Mem, body))
	return true
}

// drain fulfils a lineup straight from its lane. It waits a moment for
// each message up to r's, and then takes only those that have come.
func (ep *Endpoint) drain(p *partner, r *Request) {
	polls := ep.Engine.InterceptPolls()
	for range min(p.lineup.Len(), maxDrain) {
		x, lane := p.lineup.At(0), p.InLane()
		h := transport.Brief{Lead: uint64(engine.KindEager), Scope: x.scope, Place: x.place}
		if lane == nil || ep.posted.index.count > 0 && ep.preceded(p, h) {
			return
		}
		size := lane.Intercept(h, 0, x.buf.Mem[:min(len(x.buf.Mem), maxShortBytes)], polls)
		if size == transport.Missed {
			return
		}
		if x.request == r {
			polls = 0
		}
		ep.fulfil(p, x, size)
		if p.intercepted(size) {
			p.returnCredit()
		}
	}
}

// fulfil completes the first receive of a lineup, whose buffer has been filled.
func (ep *Endpoint) fulfil(p *partner, x *expected, size int) {
	r := x.request
	x.buf.Mem = nil
	p.lineup.Drop()
	if r.detail != nil {
		r.Finish(Status{int(r.source), int(r.tag), x.buf.Type.Count(size), int64(size)}, nil)
		return
	}
	r.count, r.bytes = uint16(x.buf.Type.Count(size)), uint16(size)
	atomic.StoreUint32(&r.state, finished)
	ep.Engine.Notify(&ep.anyDone)
}
