package coll

import (
	"context"

	"github.com/weft/weft/internal/collective"
	"github.com/weft/weft/internal/elem"
	"github.com/weft/weft/internal/pt2pt"
	"github.com/weft/weft/proc"
)

// GathervInto puts rank r's send in the root's recv[r], whatever their lengths. Like the other
// uneven forms into the caller's memory, it allocates nothing. Each part of recv must be as
// long as what comes for it, or the call gives [proc.ErrCount], and no two may overlap.
func GathervInto[T any](ctx context.Context, c *proc.Comm, root int, send []T, recv [][]T) error {
	t := typeOf[T]()
	if done, err := collective.GatherPartsInline(ctx, inner(c), root, elem.Buffer{Mem: elem.AsBytes(send), Type: t}, new(elem.PartsOf(recv, t))); done {
		return err
	}
	return gathervInto(new(plan), c, root, send, recv).Run(ctx, inner(c), "GathervInto")
}

// IgathervInto starts a [GathervInto]. The request owns the slice of parts as well as the parts.
func IgathervInto[T any](c *proc.Comm, root int, send []T, recv [][]T) *proc.Request {
	return start(c, "IgathervInto", gathervInto(new(plan), c, root, send, recv))
}

func gathervInto[T any](p *plan, c *proc.Comm, root int, send []T, recv [][]T) *plan {
	if c.Rank() == root {
		p.RecvParts, p.Err = elem.PartsOf(recv, typeOf[T]()), partsError(c, "recv", len(recv))
	}
	return describe(p, pt2pt.GathervInto, root, 0, send, nil)
}

// ScattervInto puts the root's send[r] in rank r's recv, which must be as long.
func ScattervInto[T any](ctx context.Context, c *proc.Comm, root int, send [][]T, recv []T) error {
	t := typeOf[T]()
	if done, err := collective.ScatterPartsInline(ctx, inner(c), root, new(elem.PartsOf(send, t)), elem.Buffer{Mem: elem.AsBytes(recv), Type: t}); done {
		return err
	}
	return scattervInto(new(plan), c, root, send, recv).Run(ctx, inner(c), "ScattervInto")
}

// IscattervInto starts a [ScattervInto].
func IscattervInto[T any](c *proc.Comm, root int, send [][]T, recv []T) *proc.Request {
	return start(c, "IscattervInto", scattervInto(new(plan), c, root, send, recv))
}

func scattervInto[T any](p *plan, c *proc.Comm, root int, send [][]T, recv []T) *plan {
	if c.Rank() == root {
		p.SendParts, p.Err = elem.PartsOf(send, typeOf[T]()), partsError(c, "send", len(send))
	}
	return describe(p, pt2pt.ScattervInto, root, 0, nil, recv)
}

// AllgathervInto puts rank r's send in every rank's recv[r], which must be as long.
func AllgathervInto[T any](ctx context.Context, c *proc.Comm, send []T, recv [][]T) error {
	t := typeOf[T]()
	if done, err := collective.AllgatherPartsInline(ctx, inner(c), elem.Buffer{Mem: elem.AsBytes(send), Type: t}, new(elem.PartsOf(recv, t))); done {
		return err
	}
	return allgathervInto(new(plan), c, send, recv).Run(ctx, inner(c), "AllgathervInto")
}

// IallgathervInto starts an [AllgathervInto].
func IallgathervInto[T any](c *proc.Comm, send []T, recv [][]T) *proc.Request {
	return start(c, "IallgathervInto", allgathervInto(new(plan), c, send, recv))
}

func allgathervInto[T any](p *plan, c *proc.Comm, send []T, recv [][]T) *plan {
	describe(p, pt2pt.AllgathervInto, 0, 0, send, nil)
	p.RecvParts, p.Err = elem.PartsOf(recv, typeOf[T]()), partsError(c, "recv", len(recv))
	p.Bytes, p.Division = p.RecvParts.Measure()
	return p
}

// AlltoallvInto puts rank i's send[j] in rank j's recv[i], which must be as long. Every pair
// of ranks exchanges a message, even for an empty part, so over a network a sparse exchange
// among many ranks takes fewer connections with [Alltoallv].
func AlltoallvInto[T any](ctx context.Context, c *proc.Comm, send, recv [][]T) error {
	t := typeOf[T]()
	if done, err := collective.AlltoallPartsInline(ctx, inner(c), new(elem.PartsOf(send, t)), new(elem.PartsOf(recv, t))); done {
		return err
	}
	return alltoallvInto(new(plan), c, send, recv).Run(ctx, inner(c), "AlltoallvInto")
}

// IalltoallvInto starts an [AlltoallvInto].
func IalltoallvInto[T any](c *proc.Comm, send, recv [][]T) *proc.Request {
	return start(c, "IalltoallvInto", alltoallvInto(new(plan), c, send, recv))
}

func alltoallvInto[T any](p *plan, c *proc.Comm, send, recv [][]T) *plan {
	p.SendParts, p.Err = elem.PartsOf(send, typeOf[T]()), partsError(c, "send", len(send))
	p.RecvParts = elem.PartsOf(recv, typeOf[T]())
	reject(p, partsError(c, "recv", len(recv)))
	return describe[T](p, pt2pt.AlltoallvInto, 0, 0, nil, nil)
}
