package proc

import (
	"context"

	"github.com/weft/weft/internal/pt2pt"
)

// The special ranks and tags are distinct, and far below -1, so that a rank or
// a tag that was computed wrongly is an error.
const (
	// AnySource lets a receive or a probe match a message from any rank.
	AnySource = pt2pt.AnySource
	// AnyTag lets a receive or a probe match a message with any tag.
	AnyTag = pt2pt.AnyTag
	// Null is a rank with which every transfer is empty and immediate. It saves
	// special cases at the edges of a grid.
	Null = pt2pt.Null
	// Undefined stands for no rank, color or index.
	Undefined = pt2pt.Undefined
)

// MaxTag is the largest tag. The smallest is 0.
const MaxTag = pt2pt.MaxTag

// Comm is a communicator: an ordered group of ranks, whose messages never meet
// those of another communicator.
type Comm pt2pt.Comm

func (c *Comm) inner() *pt2pt.Comm { return (*pt2pt.Comm)(c) }

// Rank returns the caller's rank in c, or Undefined if c is nil.
func (c *Comm) Rank() int {
	if c == nil {
		return Undefined
	}
	return c.inner().Rank()
}

// Size returns the number of ranks in c.
func (c *Comm) Size() int {
	if c == nil {
		return 0
	}
	return c.inner().Size()
}

func (c *Comm) has(rank int) bool { return rank >= 0 && rank < c.Size() }

// WorldRank returns the number in the world of a rank of c. For Null it returns
// Null, and for anything else that is not a rank of c, Undefined.
func (c *Comm) WorldRank(rank int) int {
	switch {
	case c.has(rank):
		return c.inner().Group().World(rank)
	case rank == Null:
		return Null
	}
	return Undefined
}

// Err returns a *[PeerError] if the rank is known to have died or left, an error
// that wraps [ErrRank] if there is no such rank, and otherwise nil.
func (c *Comm) Err(rank int) error {
	switch {
	case c == nil:
		return pt2pt.ErrNil
	case rank == Null:
		return nil
	}
	return c.inner().Err(rank)
}

// Transport returns how the caller reaches a rank: "self", "shm" or "tcp". It
// returns "" if there is no such rank.
func (c *Comm) Transport(rank int) string {
	if !c.has(rank) {
		return ""
	}
	return c.inner().Peer(rank).Transport
}

// Probe waits until there is a message that [Recv] would get with the same
// arguments, and describes it without consuming it. Another goroutine may then
// receive it first; [RecvAlloc] has no such race.
func (c *Comm) Probe(ctx context.Context, src, tag int) (Status, error) {
	status, err := c.inner().Probe(ctx, src, tag)
	return Status(status), err
}

// Iprobe is Probe without waiting. It reports whether there is such a message.
func (c *Comm) Iprobe(src, tag int) (Status, bool, error) {
	status, found, err := c.inner().Iprobe(src, tag)
	return Status(status), found, err
}
