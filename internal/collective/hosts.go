package collective

import (
	"math/bits"
	"slices"

	"github.com/weft/weft/internal/elem"
	"github.com/weft/weft/internal/pt2pt"
)

// Across hosts, a collective runs within each host and between one leader from
// each, so that its data crosses the network once for a host and not once for a
// rank. A host's leader is its first rank, or the root if that is there.

// layers returns the caller's host, and the leaders. The second is of use only
// to a leader.
func layers(k *pt2pt.Call, h *pt2pt.Hosts, root int) (local, leaders team) {
	me := k.Comm().Rank()
	local = team{call: k, members: h.Local, size: len(h.Local), oneHost: true, maxPost: k.MaxPost()}
	local.me, _ = slices.BinarySearch(h.Local, me)
	leaders = team{call: k, members: h.First, size: len(h.First), me: h.Of[me]}
	if root != nobody && h.First[h.Of[root]] != root {
		leaders.members = elem.As[int](k.Scratch(len(h.First) * bits.UintSize / 8))
		copy(leaders.members, h.First)
		leaders.members[h.Of[root]] = root
	}
	return local, leaders
}

// leaderAmong returns which member of the caller's host is its leader.
func leaderAmong(h *pt2pt.Hosts, root int) int {
	if member, here := slices.BinarySearch(h.Local, root); here {
		return member
	}
	return 0
}
