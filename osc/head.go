package osc

import (
	"github.com/weft/weft/internal/pt2pt"
	"github.com/weft/weft/internal/rma"
)

// An allocated part has a head, in the same segment, which takes a whole number of
// rma.HeadBytes. The layout's version is that of the segment.
//
//	0   the lock word
//	64  the update lock, whose size depends on the number of ranks
const updateLockAt = 64

// A headLayout is how one rank sees the heads of a window.
type headLayout struct {
	ranks int
	place int // how many of the rank's neighbours come before it
}

func headLayoutOf(c *pt2pt.Comm) headLayout {
	h := headLayout{ranks: c.Size()}
	for rank := range c.Rank() {
		if c.Peer(rank).Neighbour {
			h.place++
		}
	}
	return h
}

// units returns the length of a head in rma.HeadBytes.
func (h headLayout) units() int {
	return (updateLockAt + rma.UpdateLockBytes(h.ranks) + rma.HeadBytes - 1) / rma.HeadBytes
}

func (h headLayout) bytes() int { return h.units() * rma.HeadBytes }

// locks returns those in one of the heads with which m starts.
func (h headLayout) locks(m *rma.Memory, index int) (*lockWord, rma.UpdateLock) {
	head := m.All[index*h.bytes():][:h.bytes()]
	return (*lockWord)(rma.Flag(head)), rma.NewUpdateLock(head[updateLockAt:], h.ranks, h.place)
}
