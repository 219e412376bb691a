package collective

import (
	"math/bits"

	"github.com/weft/weft/internal/elem"
	"github.com/weft/weft/internal/pt2pt"
)

// terms are the operands of a reduction on the board: the same part of every member's post.
type terms struct {
	op         *elem.Reducer
	posts      pt2pt.Posts
	size, me   int
	posted, at int    // the length of the posts, and where the part starts
	own        []byte // the caller's, which need not have been posted
}

// combinePosts sets acc, which may be own, to the combination of the terms of this round.
func (x *reduction) combinePosts(acc, own []byte, posted, at int, spares []byte) {
	(&terms{x.op, x.call.Posts(), x.size, x.me, posted, at, own}).combine(acc, spares)
}

// spares returns the scratch for combining terms of up to n bytes.
func (x *reduction) spares(n int) []byte {
	if x.size == 2 {
		return nil
	}
	return x.call.Scratch(spareTerms(x.size) * n)
}

func spareTerms(members int) int { return bits.Len(uint(members)) + 1 }

func (ts *terms) of(member int) []byte {
	if member == ts.me {
		return ts.own
	}
	return ts.posts.Of(member, ts.posted)[ts.at:][:len(ts.own)]
}

// combine groups the terms as the cube does.
func (ts *terms) combine(acc, spares []byte) {
	if ts.size == 2 {
		ts.op.Kernel(acc, ts.of(0), ts.of(1))
		return
	}
	half := cubeSize(ts.size) / 2
	left := ts.positions(0, half, spares)
	ts.op.Kernel(acc, left, ts.positions(half, half, spares[len(acc):]))
}

// positions returns the combination of a power of two of the cube's positions, which is
// a term itself or the start of spares.
func (ts *terms) positions(first, count int, spares []byte) []byte {
	n, pairs := len(ts.own), ts.size-cubeSize(ts.size)
	var left, right []byte
	switch {
	case count > 1:
		left = ts.positions(first, count/2, spares)
		right = ts.positions(first+count/2, count/2, spares[n:])
	case first < pairs:
		left, right = ts.of(2*first), ts.of(2*first+1)
	default:
		return ts.of(first + pairs)
	}
	ts.op.Kernel(spares[:n], left, right)
	return spares[:n]
}

// prefix returns the combination, from left to right, of the posts of the first so many members.
// That is the first post itself or spare, which is as long as each.
func prefix(op *elem.Reducer, posts pt2pt.Posts, members int, spare []byte) []byte {
	sofar := posts.Of(0, len(spare))
	for member := 1; member < members; member++ {
		op.Kernel(spare, sofar, posts.Of(member, len(spare)))
		sofar = spare
	}
	return sofar
}
