package collective

import (
	"math/bits"

	"github.com/weft/weft/internal/elem"
)

// maxLockedBytes is the most that is combined without letting go of the engine's lock.
const maxLockedBytes = 32 << 10

// A reduction is a team with an operator. Every algorithm combines only runs of
// consecutive members, lower with higher, so the operator need not commute, and
// two ranks that compute the same thing get the same bits.
//
// In the algorithms, own is the rank's contribution so far, and acc is where
// results go. They are the same memory or do not overlap, and own is written only
// if they are the same.
type reduction struct {
	team
	op      *elem.Reducer
	scratch []byte // for what arrives
}

// among returns the same reduction for another team.
func (x *reduction) among(t *team) *reduction { return &reduction{team: *t, op: x.op} }

// recvCombine receives a member's contribution and combines it with own, into acc.
func (x *reduction) recvCombine(src int, acc, own []byte) {
	x.sendrecvCombine(nobody, nil, src, acc, own)
}

// sendrecvCombine is recvCombine that sends to a member meanwhile.
func (x *reduction) sendrecvCombine(dst int, send []byte, src int, acc, own []byte) {
	in := acc
	if len(acc) > 0 && same(acc, own) || x.op.User != nil && src < x.me {
		if len(x.scratch) < len(acc) {
			x.scratch = x.call.Scratch(len(acc))
		}
		in = x.scratch[:len(acc)]
	}
	if dst == nobody {
		x.recv(src, in)
	} else {
		x.exchange(dst, send, src, in)
	}
	left, right := own, in
	if src < x.me {
		left, right = in, own
	}
	x.combine(acc, left, right)
}

// combine is a step that sets acc to the combination of left and right.
func (x *reduction) combine(acc, left, right []byte) {
	switch {
	case !x.call.Due() || len(acc) == 0:
	case x.op.User != nil:
		x.call.Outside(func() { x.combineByUser(acc, left, right) })
	case len(acc) > maxLockedBytes:
		x.call.Outside(func() { x.op.Kernel(acc, left, right) })
	default:
		x.op.Kernel(acc, left, right)
	}
}

// combineByUser works round a user's function leaving its result on the right.
// If acc is on the left, what is on the right is scratch.
func (x *reduction) combineByUser(acc, left, right []byte) {
	if same(acc, left) {
		x.op.User(left, right)
		copy(acc, right)
		return
	}
	copy(acc, right)
	x.op.User(left, acc)
}

// A cube is a power of two of a team's members, in order, which can pair off by
// the bits of their positions. The others each hand their part to a neighbour.
type cube struct {
	size     int
	pairs    int // the first 2×pairs members share positions, two to each
	root     int // a member that must hold a position, or nobody
	position int // the caller's, or the one that it shares
	holds    bool
}

func cubeSize(members int) int { return 1 << (bits.Len(uint(members)) - 1) }

func (t *team) cube(root int) cube {
	c := cube{size: cubeSize(t.size), root: root}
	c.pairs = t.size - c.size
	c.position = c.positionOf(t.me)
	c.holds = c.holder(c.position) == t.me
	return c
}

func (c *cube) positionOf(member int) int { return max(member/2, member-c.pairs) }

// first returns the lowest member at a position, or the team's size after the last.
func (c *cube) first(position int) int { return position + min(position, c.pairs) }

func (c *cube) holder(position int) int {
	if c.root != nobody && c.positionOf(c.root) == position {
		return c.root
	}
	return c.first(position)
}

// across returns the member whose position differs from the caller's in one bit.
func (c *cube) across(bit int) int { return c.holder(c.position ^ bit) }

// fold brings the team down to the cube, and returns the contribution of the
// caller's position.
func (x *reduction) fold(c *cube, acc, own []byte) []byte {
	switch {
	case c.position >= c.pairs:
		return own
	case c.holds:
		x.recvCombine(x.me^1, acc, own)
	default:
		x.send(x.me^1, own)
	}
	return acc
}

// unfold gives the result to the members that fold left out.
func (x *reduction) unfold(c *cube, acc []byte) {
	switch {
	case c.position >= c.pairs:
	case c.holds:
		x.send(x.me^1, acc)
	default:
		x.recv(x.me^1, acc)
	}
}
