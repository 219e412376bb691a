package collective

import (
	"iter"

	"github.com/weft/weft/internal/pt2pt"
)

// This file has what the algorithms on the board share. Their teams are never turned, so a
// member's number is its seat.

// post is a step that posts data, for one member or for everyone.
func (t *team) post(data []byte, reader int) { t.call.PostCopy(data, nil, reader) }

// postBlocks posts an array that has a block for each member.
func (t *team) postBlocks(all []byte) {
	head, tail := pt2pt.OthersBlocks(all, t.me, t.size)
	t.call.PostCopy(head, tail, pt2pt.Everyone)
}

// allSay is a round that reports whether the members from first up to end all say yes.
func (t *team) allSay(yes bool, first, end int) bool {
	k := t.call
	no := k.Scratch(1) // nonzero once any is known to have said so
	k.Round(len(no))
	if k.Due() {
		no[0] = 0
		if !yes {
			no[0] = 1
		}
	}
	if first <= t.me && t.me < end {
		t.post(no, pt2pt.Everyone)
	}
	if k.AwaitPosts(first, end) {
		for member := first; member < end; member++ {
			if member != t.me {
				no[0] |= k.Posted(member, len(no))[0]
			}
		}
	}
	return !k.Halted() && no[0] == 0
}

// postBytes returns how much of a long buffer goes in one round, in whole elements.
func (t *team) postBytes(unit int) int {
	n := min(t.maxPost, postBytes)
	if t.call.Comm().Endpoint().Oversubscribed {
		n = t.maxPost
	}
	return whole(n, unit)
}

// rounds yields the stretches of a long buffer, each of which takes a round or two. There is
// at least one, even of no bytes.
func (t *team) rounds(total, size int) iter.Seq[pt2pt.Span] {
	return t.roundsOf(pt2pt.Span{End: total}, size)
}

// roundsOf is rounds for one piece of a buffer.
func (t *team) roundsOf(p pt2pt.Span, size int) iter.Seq[pt2pt.Span] {
	return func(yield func(pt2pt.Span) bool) {
		for at := p.At; yield(pt2pt.Span{At: at, End: at + min(size, p.End-at)}) && size < p.End-at && !t.call.Halted(); {
			at += size
		}
	}
}
