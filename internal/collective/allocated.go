package collective

import "github.com/weft/weft/internal/elem"

// The board copies data in and out again. A message from memory that its receiver can map is
// copied only once, but only the sender knows where its data lies.

// mayGoDirect reports whether data of n bytes is worth a round to find that out.
func (t *team) mayGoDirect(n int) bool {
	return t.maxPost > 0 && n > t.call.MaxInline() && t.large(n, allocatedBytes)
}

// allAllocated is a round that reports whether the members from first up to end all have their data
// in such memory, or too little of it to matter.
func (t *team) allAllocated(own elem.Buffer, first, end int) bool {
	sends := first <= t.me && t.me < end
	return t.allSay(!sends || !t.mayGoDirect(own.Len()) || t.call.Comm().Endpoint().IsMapped(own), first, end)
}
