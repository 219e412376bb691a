package collective

import (
	"cmp"
	"context"
	"slices"

	"github.com/weft/weft/internal/elem"
	"github.com/weft/weft/internal/pt2pt"
)

// share returns every member's value of a small type.
func share[T any](t *team, own T) []T {
	all := make([]T, t.size)
	all[t.me] = own
	if !t.call.Halted() {
		block := elem.AsBytes(all[t.me:][:1])
		t.allgather(block, elem.AsBytes(all), new(t.blocks(len(block))))
	}
	return all
}

// Split divides c by color, and orders each part by key and then by rank. A rank
// whose color is Undefined gets nil.
func Split(ctx context.Context, c *pt2pt.Comm, name string, color, key int) (*pt2pt.Comm, error) {
	k, err := c.Begin(ctx, name, &pt2pt.Shape{Kind: pt2pt.Split, Type: elem.Byte})
	if err != nil {
		return nil, err
	}
	type entry struct{ color, key int64 }
	t, own := new(team).everyone(k), entry{int64(color), int64(key)}
	if color == pt2pt.Undefined {
		share(t, own)
		return nil, k.End()
	}
	expected := k.ExpectContext(color)
	entries := share(t, own)
	var members []int
	for rank, e := range entries {
		if e.color == int64(color) {
			members = append(members, rank)
		}
	}
	slices.SortStableFunc(members, func(a, b int) int { return cmp.Compare(entries[a].key, entries[b].key) })
	return k.EndCreation(expected, members)
}

// Dup makes a communicator of the same ranks as c.
func Dup(ctx context.Context, c *pt2pt.Comm) (*pt2pt.Comm, error) {
	d, _, err := DupAndShare(ctx, c, "Dup", int64(0))
	return d, err
}

// DupAndShare makes a private duplicate of c, for an object such as a window that its
// ranks create together, and gives each rank the info of every other. An info's
// layout must not depend on the word size.
func DupAndShare[Info any](ctx context.Context, c *pt2pt.Comm, name string, own Info) (*pt2pt.Comm, []Info, error) {
	k, err := c.Begin(ctx, name, &pt2pt.Shape{Kind: pt2pt.Dup, Type: elem.Of[Info]()})
	if err != nil {
		return nil, nil, err
	}
	expected := k.ExpectContext(0)
	infos := share(new(team).everyone(k), own)
	d, err := k.EndCreation(expected, nil)
	if err != nil {
		return nil, nil, err
	}
	return d, infos, nil
}

// Share gives each rank the info of every other.
func Share[Info any](ctx context.Context, c *pt2pt.Comm, name string, own Info) ([]Info, error) {
	k, err := c.Begin(ctx, name, &pt2pt.Shape{Kind: pt2pt.Allgather, Type: elem.Of[Info]()})
	if err != nil {
		return nil, err
	}
	t := new(team).everyone(k)
	return share(t, own), k.End()
}

// RunBarrier is a barrier that is a call of its own.
func RunBarrier(ctx context.Context, c *pt2pt.Comm, name string) error {
	if done, err := barrierInline(ctx, c, name); done {
		return err
	}
	k, err := c.Begin(ctx, name, &pt2pt.Shape{Kind: pt2pt.Barrier, Type: elem.Byte})
	if err != nil {
		return err
	}
	t := new(team).everyone(k)
	t.barrierAcrossHosts()
	return k.End()
}

// FailBarrier fails the RunBarrier that the caller would have made, so that the other ranks
// do not wait for it.
func FailBarrier(ctx context.Context, c *pt2pt.Comm, cause error) {
	if k, err := c.Begin(ctx, "", &pt2pt.Shape{Kind: pt2pt.Barrier, Type: elem.Byte}); err == nil {
		k.Fail(cause)
		_ = k.End() // the caller has the cause
	}
}
