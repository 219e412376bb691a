package coll

import (
	"context"

	"github.com/weft/weft/internal/collective"
	"github.com/weft/weft/internal/elem"
	"github.com/weft/weft/internal/pt2pt"
	"github.com/weft/weft/proc"
)

// Barrier returns when every rank has called it.
func Barrier(ctx context.Context, c *proc.Comm) error {
	return collective.RunBarrier(ctx, inner(c), "Barrier")
}

// Ibarrier starts a [Barrier].
func Ibarrier(c *proc.Comm) *proc.Request {
	return start(c, "Ibarrier", describe[byte](new(plan), pt2pt.Barrier, 0, 0, nil, nil))
}

// Bcast copies the root's buf to every other rank's.
func Bcast[T any](ctx context.Context, c *proc.Comm, root int, buf []T) error {
	if done, err := collective.SpreadInline(ctx, inner(c), pt2pt.Bcast, root, typeOf[T](), elem.AsBytes(buf), elem.AsBytes(buf)); done {
		return err
	}
	return bcast(new(plan), root, buf).Run(ctx, inner(c), "Bcast")
}

// Ibcast starts a [Bcast].
func Ibcast[T any](c *proc.Comm, root int, buf []T) *proc.Request {
	return start(c, "Ibcast", bcast(new(plan), root, buf))
}

// BcastInit returns a persistent [Ibcast].
func BcastInit[T any](c *proc.Comm, root int, buf []T) (*proc.Request, error) {
	return keep(c, "BcastInit", bcast(new(plan), root, buf))
}

func bcast[T any](p *plan, root int, buf []T) *plan {
	return describe(p, pt2pt.Bcast, root, len(buf), nil, buf)
}

// Gather puts rank r's send in block r of the root's recv.
func Gather[T any](ctx context.Context, c *proc.Comm, root int, send, recv []T) error {
	if done, err := collective.CollectInline(ctx, inner(c), pt2pt.Gather, root, typeOf[T](), elem.AsBytes(send), elem.AsBytes(recv)); done {
		return err
	}
	return gather(new(plan), c, root, send, recv).Run(ctx, inner(c), "Gather")
}

// Igather starts a [Gather].
func Igather[T any](c *proc.Comm, root int, send, recv []T) *proc.Request {
	return start(c, "Igather", gather(new(plan), c, root, send, recv))
}

func gather[T any](p *plan, c *proc.Comm, root int, send, recv []T) *plan {
	send, inPlace := ownBlock(c, send, recv)
	if c.Rank() == root || inPlace {
		checkWhole(p, c, "recv", len(recv), len(send))
	}
	return describe(p, pt2pt.Gather, root, len(send), send, recv)
}

// Scatter puts block r of the root's send in rank r's recv.
func Scatter[T any](ctx context.Context, c *proc.Comm, root int, send, recv []T) error {
	if done, err := collective.SpreadInline(ctx, inner(c), pt2pt.Scatter, root, typeOf[T](), elem.AsBytes(send), elem.AsBytes(recv)); done {
		return err
	}
	return scatter(new(plan), c, root, send, recv).Run(ctx, inner(c), "Scatter")
}

// Iscatter starts a [Scatter].
func Iscatter[T any](c *proc.Comm, root int, send, recv []T) *proc.Request {
	return start(c, "Iscatter", scatter(new(plan), c, root, send, recv))
}

func scatter[T any](p *plan, c *proc.Comm, root int, send, recv []T) *plan {
	recv, inPlace := ownBlock(c, recv, send)
	if c.Rank() == root || inPlace {
		checkWhole(p, c, "send", len(send), len(recv))
	}
	return describe(p, pt2pt.Scatter, root, len(recv), send, recv)
}

// Allgather puts rank r's send in block r of every rank's recv.
func Allgather[T any](ctx context.Context, c *proc.Comm, send, recv []T) error {
	if done, err := collective.CollectInline(ctx, inner(c), pt2pt.Allgather, 0, typeOf[T](), elem.AsBytes(send), elem.AsBytes(recv)); done {
		return err
	}
	return allgather(new(plan), c, send, recv).Run(ctx, inner(c), "Allgather")
}

// Iallgather starts an [Allgather].
func Iallgather[T any](c *proc.Comm, send, recv []T) *proc.Request {
	return start(c, "Iallgather", allgather(new(plan), c, send, recv))
}

// AllgatherInit returns a persistent [Iallgather].
func AllgatherInit[T any](c *proc.Comm, send, recv []T) (*proc.Request, error) {
	return keep(c, "AllgatherInit", allgather(new(plan), c, send, recv))
}

func allgather[T any](p *plan, c *proc.Comm, send, recv []T) *plan {
	send, _ = ownBlock(c, send, recv)
	checkWhole(p, c, "recv", len(recv), len(send))
	return describe(p, pt2pt.Allgather, 0, len(send), send, recv)
}

// Alltoall puts block j of rank i's send in block i of rank j's recv.
func Alltoall[T any](ctx context.Context, c *proc.Comm, send, recv []T) error {
	if done, err := collective.CollectInline(ctx, inner(c), pt2pt.Alltoall, 0, typeOf[T](), elem.AsBytes(send), elem.AsBytes(recv)); done {
		return err
	}
	return alltoall(new(plan), c, send, recv).Run(ctx, inner(c), "Alltoall")
}

// Ialltoall starts an [Alltoall].
func Ialltoall[T any](c *proc.Comm, send, recv []T) *proc.Request {
	return start(c, "Ialltoall", alltoall(new(plan), c, send, recv))
}

// AlltoallInit returns a persistent [Ialltoall].
func AlltoallInit[T any](c *proc.Comm, send, recv []T) (*proc.Request, error) {
	return keep(c, "AlltoallInit", alltoall(new(plan), c, send, recv))
}

func alltoall[T any](p *plan, c *proc.Comm, send, recv []T) *plan {
	checkEqual(p, len(send), len(recv))
	checkWhole(p, c, "send", len(send), len(send)/max(c.Size(), 1))
	return describe(p, pt2pt.Alltoall, 0, len(send), send, recv)
}
