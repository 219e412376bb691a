// Package collective holds the collective algorithms, one a file, over bytes.
//
// Each runs inside a pt2pt.Call, which keeps the first error and makes later
// transfers do nothing, so an algorithm reads as if nothing could fail.
//
// Where a collective has two algorithms, both open with the same exchanges. Ranks
// whose lengths disagree, and that therefore choose differently, still meet and
// find out.
//
// In the costs, p is the number of ranks and n the bytes in one rank's buffer.
package collective

import (
	"github.com/weft/weft/internal/pt2pt"
)

// Kind names a collective, so that ranks which call different ones can be told.
type Kind = uint8

// The collectives.
const (
	KindBarrier Kind = iota
	KindAllgather
	KindSplit
	KindShare
)

// A team is the ranks that run one algorithm, numbered from zero: all of a
// communicator, or some of it.
type team struct {
	call     *pt2pt.Call
	members  []int // their ranks in the communicator, or nil for all
	size, me int
}

func everyone(k *pt2pt.Call) team { return team{call: k, size: k.Comm().Size(), me: k.Comm().Rank()} }

// rank returns the communicator's rank for member i, counting round the team.
func (t *team) rank(i int) int {
	if i >= t.size {
		i -= t.size
	} else if i < 0 {
		i += t.size
	}
	if t.members == nil {
		return i
	}
	return t.members[i]
}

func (t *team) exchange(dst int, send []byte, src int, recv []byte) {
	t.call.Exchange(t.rank(dst), send, t.rank(src), recv)
}
