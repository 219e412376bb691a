package collective

import (
	"github.com/weft/weft/internal/elem"
	"github.com/weft/weft/internal/pt2pt"
)

// The board copies data in and out again. A message from memory that its receiver can map is
// copied only once, but only the sender knows where its data lies.

// mayGoDirect reports whether data of n bytes is worth a round to find that out.
func (t *team) mayGoDirect(n int) bool {
	return t.maxPost > 0 && n > t.call.MaxInline() && t.large(n, allocatedBytes)
}

// allAllocated is a round that reports whether the members from first up to end all have their data
// in such memory, or too little of it to matter.
func (t *team) allAllocated(own elem.Buffer, first, end int) bool {
	k := t.call
	ordinary := k.Scratch(1) // nonzero once any is known to be
	k.Round(len(ordinary))
	sends := first <= t.me && t.me < end
	if k.Due() {
		ordinary[0] = 0
		if sends && t.mayGoDirect(own.Len()) && !k.Comm().Endpoint().IsMapped(own) {
			ordinary[0] = 1
		}
	}
	if sends {
		t.post(ordinary, pt2pt.Everyone)
	}
	if k.AwaitPosts(first, end) {
		for member := first; member < end; member++ {
			if member != t.me {
				ordinary[0] |= k.Posted(member, len(ordinary))[0]
			}
		}
	}
	return !k.Halted() && ordinary[0] == 0
}
