package coll

import (
	"context"

	"github.com/weft/weft/internal/elem"
	"github.com/weft/weft/internal/pt2pt"
	"github.com/weft/weft/proc"
)

// BcastLayout is [Bcast] of the elements that l picks from buf. Other ranks may use other
// layouts, or make the same call with Bcast.
func BcastLayout[T any](ctx context.Context, c *proc.Comm, root int, buf []T, l *proc.Layout) error {
	return bcastLayout(new(plan), c, root, buf, l).Run(ctx, inner(c), "BcastLayout")
}

// IbcastLayout starts a [BcastLayout].
func IbcastLayout[T any](c *proc.Comm, root int, buf []T, l *proc.Layout) *proc.Request {
	return start(c, "IbcastLayout", bcastLayout(new(plan), c, root, buf, l))
}

func bcastLayout[T any](p *plan, c *proc.Comm, root int, buf []T, l *proc.Layout) *plan {
	bcast(p, root, buf)
	p.Recv = pick(p, buf, l, c.Rank() != root)
	p.Bytes = p.Recv.Len()
	return p
}

// GatherLayout is [GathervInto] with parts that layouts pick: rank r's goes to the elements
// that recvLayouts[r] picks from the root's recv. As everywhere, a nil layout picks a whole
// slice. Other ranks may make the same call with GathervInto.
func GatherLayout[T any](ctx context.Context, c *proc.Comm, root int, send []T, sendLayout *proc.Layout, recv []T, recvLayouts []*proc.Layout) error {
	return gatherLayout(new(plan), c, root, send, sendLayout, recv, recvLayouts).Run(ctx, inner(c), "GatherLayout")
}

// IgatherLayout starts a [GatherLayout].
func IgatherLayout[T any](c *proc.Comm, root int, send []T, sendLayout *proc.Layout, recv []T, recvLayouts []*proc.Layout) *proc.Request {
	return start(c, "IgatherLayout", gatherLayout(new(plan), c, root, send, sendLayout, recv, recvLayouts))
}

func gatherLayout[T any](p *plan, c *proc.Comm, root int, send []T, sendLayout *proc.Layout, recv []T, recvLayouts []*proc.Layout) *plan {
	describe[T](p, pt2pt.GathervInto, root, 0, nil, nil)
	p.Send = pick(p, send, sendLayout, false)
	if c.Rank() == root {
		p.RecvParts = pickParts(p, c, "recvLayouts", recv, recvLayouts, true)
	}
	return p
}

// ScatterLayout is [ScattervInto] in the same way: rank r gets the elements that sendLayouts[r]
// picks from the root's send.
func ScatterLayout[T any](ctx context.Context, c *proc.Comm, root int, send []T, sendLayouts []*proc.Layout, recv []T, recvLayout *proc.Layout) error {
	return scatterLayout(new(plan), c, root, send, sendLayouts, recv, recvLayout).Run(ctx, inner(c), "ScatterLayout")
}

// IscatterLayout starts a [ScatterLayout].
func IscatterLayout[T any](c *proc.Comm, root int, send []T, sendLayouts []*proc.Layout, recv []T, recvLayout *proc.Layout) *proc.Request {
	return start(c, "IscatterLayout", scatterLayout(new(plan), c, root, send, sendLayouts, recv, recvLayout))
}

func scatterLayout[T any](p *plan, c *proc.Comm, root int, send []T, sendLayouts []*proc.Layout, recv []T, recvLayout *proc.Layout) *plan {
	describe[T](p, pt2pt.ScattervInto, root, 0, nil, nil)
	p.Recv = pick(p, recv, recvLayout, true)
	if c.Rank() == root {
		p.SendParts = pickParts(p, c, "sendLayouts", send, sendLayouts, false)
	}
	return p
}

// AllgatherLayout is [AllgathervInto] in the same way.
func AllgatherLayout[T any](ctx context.Context, c *proc.Comm, send []T, sendLayout *proc.Layout, recv []T, recvLayouts []*proc.Layout) error {
	return allgatherLayout(new(plan), c, send, sendLayout, recv, recvLayouts).Run(ctx, inner(c), "AllgatherLayout")
}

// IallgatherLayout starts an [AllgatherLayout].
func IallgatherLayout[T any](c *proc.Comm, send []T, sendLayout *proc.Layout, recv []T, recvLayouts []*proc.Layout) *proc.Request {
	return start(c, "IallgatherLayout", allgatherLayout(new(plan), c, send, sendLayout, recv, recvLayouts))
}

func allgatherLayout[T any](p *plan, c *proc.Comm, send []T, sendLayout *proc.Layout, recv []T, recvLayouts []*proc.Layout) *plan {
	describe[T](p, pt2pt.AllgathervInto, 0, 0, nil, nil)
	p.Send = pick(p, send, sendLayout, false)
	p.RecvParts = pickParts(p, c, "recvLayouts", recv, recvLayouts, true)
	p.Bytes, p.Division = p.RecvParts.Measure()
	return p
}

// AlltoallLayout is [AlltoallvInto] in the same way: what sendLayouts[j] picks on rank i goes to
// what recvLayouts[i] picks on rank j. With [proc.Subarray], that transposes a distributed array.
func AlltoallLayout[T any](ctx context.Context, c *proc.Comm, send []T, sendLayouts []*proc.Layout, recv []T, recvLayouts []*proc.Layout) error {
	return alltoallLayout(new(plan), c, send, sendLayouts, recv, recvLayouts).Run(ctx, inner(c), "AlltoallLayout")
}

// IalltoallLayout starts an [AlltoallLayout].
func IalltoallLayout[T any](c *proc.Comm, send []T, sendLayouts []*proc.Layout, recv []T, recvLayouts []*proc.Layout) *proc.Request {
	return start(c, "IalltoallLayout", alltoallLayout(new(plan), c, send, sendLayouts, recv, recvLayouts))
}

func alltoallLayout[T any](p *plan, c *proc.Comm, send []T, sendLayouts []*proc.Layout, recv []T, recvLayouts []*proc.Layout) *plan {
	p.SendParts = pickParts(p, c, "sendLayouts", send, sendLayouts, false)
	p.RecvParts = pickParts(p, c, "recvLayouts", recv, recvLayouts, true)
	return describe[T](p, pt2pt.AlltoallvInto, 0, 0, nil, nil)
}

func pick[T any](p *plan, buf []T, l *proc.Layout, writing bool) elem.Buffer {
	b, err := elem.Scatter(buf, (*elem.Layout)(l), writing)
	reject(p, err)
	return b
}

func pickParts[T any](p *plan, c *proc.Comm, name string, buf []T, layouts []*proc.Layout, writing bool) elem.Parts {
	reject(p, partsError(c, name, len(layouts)))
	parts := make([]elem.Buffer, len(layouts))
	for rank, l := range layouts {
		parts[rank] = pick(p, buf, l, writing)
	}
	return elem.Picked(parts)
}
