package proc

import (
	"context"

	"github.com/weft/weft/internal/collective"
	"github.com/weft/weft/internal/pt2pt"
)

// Dup returns a communicator of the same ranks, whose messages and collectives
// never meet those of c. It is collective. A library, or a goroutine that runs
// collectives of its own, should work on one.
func (c *Comm) Dup(ctx context.Context) (*Comm, error) {
	d, err := collective.Dup(ctx, c.inner())
	return (*Comm)(d), err
}

// Split returns a communicator of the ranks that give the same color, ordered by
// key and then by their rank in c. It is collective. A rank whose color is
// [Undefined] gets nil and no error.
func (c *Comm) Split(ctx context.Context, color, key int) (*Comm, error) {
	d, err := collective.Split(ctx, c.inner(), "Split", color, key)
	return (*Comm)(d), err
}

// SplitHost returns a communicator of the ranks that share memory with the caller,
// in their order in c. It is collective.
func (c *Comm) SplitHost(ctx context.Context) (*Comm, error) {
	if c == nil {
		return nil, pt2pt.ErrNil
	}
	host := c.inner().Endpoint().HostOf[c.WorldRank(c.Rank())]
	d, err := collective.Split(ctx, c.inner(), "SplitHost", host, 0)
	return (*Comm)(d), err
}

// Subset returns a communicator of the listed ranks of c, in the order of the list. Only those
// ranks need call it, and it waits for none of them. A rank that is not listed gets nil and no
// error. An invalid or repeated rank gives [ErrRank].
//
// Calls are matched by their lists: a rank's nth call with a list joins the others' nth with
// the very same one. Ranks whose lists differ get different communicators, and wait for each
// other on them as for a rank that has yet to come.
func (c *Comm) Subset(ranks []int) (*Comm, error) {
	d, err := c.inner().Subset(ranks)
	return (*Comm)(d), err
}

// Free releases c on this rank, and waits for nobody. Operations that have been
// started finish, and new ones give [ErrClosed]. Messages that no started receive
// takes are dropped, and the other members' [Comm.Shrink] and [Comm.Agree] go on without it.
func (c *Comm) Free() error { return c.inner().Free() }
