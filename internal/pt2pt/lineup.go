package pt2pt

import (
	"slices"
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
type lineup struct {
	slots      []transport.Slot // what a lane needs of each receive
	receives   []receive        // and the rest
	first, end int
	listed     bool // among the endpoint's lineups
}

type receive struct {
	request *Request
	comm    *Comm
	elem    *elem.Type
}

const (
	// maxLineup bounds the memory that a partner keeps for its lineup.
	maxLineup = 1024
	// maxDrain bounds how many messages a waiter takes while it serves nothing else.
	maxDrain = 128
)

func (l *lineup) len() int { return l.end - l.first }

// hasRoom reports whether a receive can join without makeRoom.
func (l *lineup) hasRoom() bool { return l.listed && l.end < len(l.slots) }

// advance moves past receives that are over.
func (l *lineup) advance(n int) {
	l.first += n
	if l.first == l.end {
		l.first, l.end = 0, 0
	}
}

// makeRoom readies a lineup for one more, and reports false if it is too long.
func (ep *Endpoint) makeRoom(p *peerState) bool {
	l := &p.lineup
	if !l.listed {
		l.listed, ep.lineups = true, append(ep.lineups, p)
	}
	switch size := len(l.slots); {
	case l.end < size:
	case l.first > size/2:
		copy(l.receives, l.receives[l.first:])
		l.first, l.end = 0, copy(l.slots, l.slots[l.first:])
		clear(l.slots[l.end:])
	case size < maxLineup:
		l.slots = slices.Concat(l.slots, make([]transport.Slot, max(size, 4)))
		l.receives = slices.Concat(l.receives, make([]receive, max(size, 4)))
	}
	return l.hasRoom()
}

// postLineup turns a partner's lineup into posted receives.
func (ep *Endpoint) postLineup(p *peerState) {
	for l := &p.lineup; l.len() > 0; l.advance(1) {
		x, slot := l.receives[l.first], &l.slots[l.first]
		r := x.request
		o := ep.newOp(&args{verb: irecvVerb, comm: x.comm, rank: int(r.source), tag: int(r.tag), buf: elem.Buffer{Mem: slot.Buf, Type: x.elem}, peerState: p})
		o.stage, o.envelope, slot.Buf = posted, envelope{slot.Scope, int32(p.Rank), r.tag}, nil
		r.adopt(o)
		atomic.StoreUint32(&r.state, pending)
		ep.posted.add(o)
	}
}

func (ep *Endpoint) postLineups() {
	for _, p := range ep.lineups {
		ep.postLineup(p)
		p.lineup.listed = false
	}
	ep.lineups = ep.lineups[:0]
}

// arriveInTurn gives an eager message that no posted receive fits to the first of a
// lineup, if that expects it.
func (ep *Endpoint) arriveInTurn(l *lineup, h *engine.Header, body []byte) bool {
	slot := &l.slots[l.first]
	if h.Place != slot.Place || h.Scope != slot.Scope || len(body) > len(slot.Buf) {
		return false
	}
	slot.Buf = slot.Buf[:copy(slot.Buf, body)]
	ep.fulfil(l, 1)
	return true
}

// drain fulfils a lineup straight from its lane, until r is done or a message is slow to come.
func (ep *Endpoint) drain(p *peerState, r *Request) {
	for l, left := &p.lineup, maxDrain; !r.isDone() && left > 0; {
		lane := p.InLane()
		if lane == nil || ep.posted.index.count > 0 {
			return
		}
		n := lane.InterceptAll(uint64(engine.KindEager), l.slots[l.first:min(l.end, l.first+left)], ep.Engine.InterceptPolls())
		if n == 0 {
			return
		}
		left -= n
		if p.intercepted(n, ep.fulfil(l, n)) {
			p.returnCredit()
		}
	}
}

// fulfil completes the first n receives of a lineup, whose slots have been filled and
// cut to their messages, and returns how many bytes those have.
func (ep *Endpoint) fulfil(l *lineup, n int) (bytes int) {
	slots := l.slots[l.first:][:n]
	for i, x := range l.receives[l.first:][:n] {
		r, size := x.request, len(slots[i].Buf)
		slots[i].Buf, bytes = nil, bytes+size
		if r.detail != nil || size > maxShortBytes {
			r.Finish(Status{int(r.source), int(r.tag), x.elem.Count(size), int64(size)}, nil)
		} else {
			r.count, r.bytes = uint16(x.elem.Count(size)), uint16(size)
			atomic.StoreUint32(&r.state, finished)
		}
	}
	l.advance(n)
	ep.Engine.Notify(&ep.anyDone)
	return bytes
}
