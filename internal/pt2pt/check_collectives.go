package pt2pt

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/weft/weft/internal/engine"
)

// Each member tells the two beside it of every collective that it begins. If any members
// disagree, then some such pair does.

// A callID is a collective, as one pair compares it.
type callID struct {
	context, number uint64
	peer            int
}

// A checkedCall is the side of a pair that has been heard of first.
type checkedCall struct {
	digest Digest
	line   string
	own    bool
}

func (k *checker) called(c *Comm, d Digest) {
	line := k.sites.Here().String()
	for _, rank := range slices.Compact([]int{(c.rank + 1) % c.Size(), (c.rank + c.Size() - 1) % c.Size()}) {
		if p := c.member(rank); rank != c.rank {
			k.tell(p, &engine.Header{Code: noteCall, Scope: c.context, Size: c.numbered}, d.encode(), line)
			k.compareCall(callID{c.context, c.numbered, p.Rank}, checkedCall{d, line, true})
		}
	}
}

func (k *checker) compareCall(id callID, own checkedCall) {
	k.full = k.full || len(k.calls) == maxWatched
	theirs, heard := k.calls[id]
	if !heard {
		if len(k.calls) < maxWatched {
			k.calls[id] = own
		}
		return
	}
	delete(k.calls, id)
	if theirs.own {
		own, theirs = theirs, own
	}
	if what, cause := own.digest.differenceFrom(theirs.digest); cause != nil {
		k.excuse(id.context)
		k.report(mistake{"the ranks disagree about a collective", own.line}, fmt.Sprintf("they differ in %s: as %s, rank %d calls %v%s, and rank %d calls %v%s",
			what, id.name(), k.ep.Engine.Rank(), own.digest, at(own.line), id.peer, theirs.digest, at(theirs.line)))
	}
}

func (id callID) name() string {
	return fmt.Sprintf("collective %d on %s", id.number, nameOf("communicator", id.context))
}

// reportLoneCalls names the first collective of each pair that only one of the two has made.
func (k *checker) reportLoneCalls() {
	if k.full {
		return
	}
	told := map[callID]bool{}
	for _, id := range slices.SortedFunc(maps.Keys(k.calls), func(a, b callID) int { return cmp.Or(cmp.Compare(a.number, b.number), a.peer-b.peer) }) {
		call, pair, caller, other := k.calls[id], callID{id.context, 0, id.peer}, id.peer, k.ep.Engine.Rank()
		if call.own {
			caller, other = other, caller
		}
		if !told[pair] && !k.failed[id.context] && (!call.own || k.ep.peers[id.peer].Err() != nil) { // or else the peer may yet make it
			told[pair] = true
			k.report(mistake{"a collective was skipped", call.line},
				fmt.Sprintf("rank %d never reached %s, as which rank %d calls %v%s", other, id.name(), caller, call.digest, at(call.line)))
		}
	}
}
