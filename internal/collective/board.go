package collective

import (
	"math/bits"

	"github.com/weft/weft/internal/pt2pt"
)

// This file has what the algorithms on the board share. Their teams are never turned, so a
// member's number is its seat.

// post is a step that posts data, for one member or for everyone.
func (t *team) post(data []byte, reader int) {
	if room, ok := t.call.Reserve(len(data)); ok {
		t.call.Fill(room, data)
		t.call.Post(room, reader)
	}
}

// postExcept posts data for everyone, but for a part that only the caller would read.
func (t *team) postExcept(data []byte, from, to int) {
	const worthSkipping = 256
	if to-from < worthSkipping {
		t.post(data, pt2pt.Everyone)
	} else if room, ok := t.call.Reserve(len(data)); ok {
		t.call.Fill(room, data[:from])
		t.call.Fill(room[to:], data[to:])
		t.call.Post(room, pt2pt.Everyone)
	}
}

// postBytes returns how much of a long buffer goes in one round, in whole elements.
func (t *team) postBytes(unit int) int {
	n := min(t.maxPost, postBytes)
	if t.call.Comm().Endpoint().Oversubscribed {
		n = t.maxPost
	}
	return whole(n, unit)
}

// rounds is a loop over a long buffer, which begins a round for each stretch of it.
type rounds struct {
	at, end     int
	total, size int
	call        *pt2pt.Call
	begun       bool
}

// rounds returns a loop that has at least one round, even of no bytes.
func (t *team) rounds(total, size int) rounds { return rounds{total: total, size: size, call: t.call} }

func (r *rounds) next() bool {
	if r.begun && (r.end == r.total || r.call.Halted()) {
		return false
	}
	r.begun, r.at, r.end = true, r.end, min(r.end+r.size, r.total)
	return true
}

// of returns the part of buf that lies in the stretch.
func (r *rounds) of(buf []byte) []byte { return buf[min(r.at, len(buf)):min(r.end, len(buf))] }

// within returns how much of the stretch lies in a buffer of n bytes.
func (r *rounds) within(n int) int { return min(r.end, n) - min(r.at, n) }

// terms are the operands of a reduction on the board: the same part of every member's post.
type terms struct {
	posted, at int    // the length of the posts, and where the part starts
	own        []byte // the caller's, which need not have been posted
}

func (x *reduction) term(ts *terms, member int) []byte {
	if member == x.me {
		return ts.own
	}
	return x.call.Posted(member, ts.posted)[ts.at:][:len(ts.own)]
}

// spares returns the scratch that combineTerms needs for terms of up to n bytes.
func (x *reduction) spares(n int) []byte {
	if x.size == 2 {
		return nil
	}
	return x.call.Scratch((bits.Len(uint(x.size)) + 1) * n)
}

// combineTerms sets acc, which may be the caller's term, to the combination of all. It groups them
// as the cube does.
func (x *reduction) combineTerms(acc []byte, ts *terms, spares []byte) {
	if x.size == 2 {
		x.op.Kernel(acc, x.term(ts, 0), x.term(ts, 1))
		return
	}
	c, n := x.cube(nobody), len(acc)
	left := x.combinePositions(&c, ts, 0, c.size/2, spares)
	x.op.Kernel(acc, left, x.combinePositions(&c, ts, c.size/2, c.size/2, spares[n:]))
}

// combinePositions returns the combination of a power of two of the cube's positions, which is
// a term itself or the start of spares.
func (x *reduction) combinePositions(c *cube, ts *terms, first, count int, spares []byte) []byte {
	n := len(ts.own)
	var left, right []byte
	switch {
	case count > 1:
		left = x.combinePositions(c, ts, first, count/2, spares)
		right = x.combinePositions(c, ts, first+count/2, count/2, spares[n:])
	case first < c.pairs:
		left, right = x.term(ts, 2*first), x.term(ts, 2*first+1)
	default:
		return x.term(ts, first+c.pairs)
	}
	x.op.Kernel(spares[:n], left, right)
	return spares[:n]
}
