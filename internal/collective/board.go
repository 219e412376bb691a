package collective

import (
	"iter"

	"github.com/weft/weft/internal/pt2pt"
)

// This file has what the algorithms on the board share. Their teams are never turned, so a
// member's number is its seat.

// post is a step that posts data, for one member or for everyone.
func (t *team) post(data []byte, reader int) { t.call.PostCopy(data, reader) }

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

// rounds yields the stretches of a long buffer, each of which takes a round or two. There is
// at least one, even of no bytes.
func (t *team) rounds(total, size int) iter.Seq[pt2pt.Span] {
	return func(yield func(pt2pt.Span) bool) {
		for at := 0; yield(pt2pt.Span{At: at, End: min(at+size, total)}) && at+size < total && !t.call.Halted(); {
			at += size
		}
	}
}
