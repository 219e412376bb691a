package collective

import (
	"iter"
	"math/bits"

	"github.com/weft/weft/internal/elem"
	"github.com/weft/weft/internal/pt2pt"
)

// nobody stands for no member.
const nobody = -1

// A team is the ranks that run one algorithm, numbered from zero: all of a
// communicator, or some of it.
type team struct {
	call     *pt2pt.Call
	size, me int

	// Member i is members[(i+turn) mod size], or with no list, base plus that index.
	members    []int
	turn, base int

	oneHost bool // they share memory
	maxPost int  // the most that one can post in a round, or zero unless they are the seats of a board
}

// everyone makes t, which is zero, the team of all the ranks. It works in place because copying
// a struct that has just been filled stalls the processor, for a tenth of a short collective.
func (t *team) everyone(k *pt2pt.Call) *team {
	c := k.Comm()
	t.call, t.size, t.me = k, c.Size(), c.Rank()
	if len(c.Hosts().First) == 1 {
		t.oneHost, t.maxPost = true, k.MaxPost()
	}
	return t
}

// wrap counts round the team. Its argument is less than one round out.
func (t *team) wrap(i int) int {
	if i >= t.size {
		return i - t.size
	} else if i < 0 {
		return i + t.size
	}
	return i
}

// rank returns the communicator's rank for member i, counting round the team.
func (t *team) rank(i int) int {
	i = t.wrap(t.wrap(i) + t.turn)
	if t.members == nil {
		return t.base + i
	}
	return t.members[i]
}

// from returns the same team numbered from its member root.
func (t team) from(root int) *team {
	t.me, t.turn = t.wrap(t.me-root), t.wrap(t.turn+root)
	return &t
}

func (t *team) send(dst int, buf []byte)      { t.call.Send(t.rank(dst), elem.Raw(buf)) }
func (t *team) recv(src int, buf []byte)      { t.call.Recv(t.rank(src), elem.Raw(buf)) }
func (t *team) startSend(dst int, buf []byte) { t.call.StartSend(t.rank(dst), elem.Raw(buf)) }
func (t *team) startRecv(src int, buf []byte) { t.call.StartRecv(t.rank(src), elem.Raw(buf)) }

func (t *team) exchange(dst int, send []byte, src int, recv []byte) {
	t.call.Exchange(t.rank(dst), elem.Raw(send), t.rank(src), elem.Raw(recv))
}

// In the binomial tree rooted at member 0, a member's parent is its own number
// less its lowest set bit, and its subtree is the run of members from itself up
// to that bit's worth.

func (t *team) parent() int { return t.me & (t.me - 1) }

func (t *team) subtree(member int) int {
	if member == 0 {
		return t.size
	}
	return min(member&-member, t.size-member)
}

// children yields the caller's children, those with the smallest subtrees first.
func (t *team) children() iter.Seq[int] {
	return func(yield func(int) bool) {
		for step := 1; step < t.subtree(t.me) && yield(t.me+step); step *= 2 {
		}
	}
}

// childrenLargestFirst yields them with the largest subtrees first, which have the
// furthest to pass something on.
func (t *team) childrenLargestFirst() iter.Seq[int] {
	return func(yield func(int) bool) {
		for step := 1 << bits.Len(uint(t.subtree(t.me)-1)) / 2; step > 0 && yield(t.me+step); step /= 2 {
		}
	}
}

// A division cuts a buffer into numbered parts: at the given offsets, or else
// into nearly equal numbers of elements.
type division struct {
	offsets            []int // one more than there are parts
	parts, count, unit int
}

func evenly(parts, bytes, unit int) division {
	return division{parts: parts, count: bytes / max(unit, 1), unit: unit}
}

// blocks returns the division into one for each member.
func (t *team) blocks(bytes int) division { return division{parts: t.size, count: t.size, unit: bytes} }

func (d *division) at(part int) int {
	switch {
	case d.offsets != nil:
		return d.offsets[part]
	case d.count == d.parts: // a division takes longer than a short collective can spare
		return part * d.unit
	}
	return (d.count/d.parts*part + min(part, d.count%d.parts)) * d.unit
}

// of returns n parts of buf, from the given one.
func (d *division) of(buf []byte, first, n int) []byte { return buf[d.at(first):d.at(first+n)] }

// longest returns the length of the longest of so many parts.
func (d *division) longest(parts int) (n int) {
	if d.offsets == nil {
		return d.at(1)
	}
	for part := range parts {
		n = max(n, d.at(part+1)-d.at(part))
	}
	return n
}

// same reports whether two buffers of one length are the same memory.
func same(a, b []byte) bool { return elem.Address(a) == elem.Address(b) }
