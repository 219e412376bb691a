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
	return collective.RunBarrier(ctx, (*pt2pt.Comm)(c), "Barrier")
}

// Ibarrier starts a [Barrier]. Like the other nonblocking collectives, it takes its
// place in the call order at once, and advances with no further call.
func Ibarrier(c *proc.Comm) *proc.Request {
	shape := shapeOf[byte](collective.KindBarrier, 0, 0)
	return start(c, "Ibarrier", &shape, collective.Barrier)
}

// Bcast copies the root's buf to every other rank's.
func Bcast[T any](ctx context.Context, c *proc.Comm, root int, buf []T) error {
	shape := shapeOf[T](collective.KindBcast, root, len(buf))
	k, err := begin(ctx, c, "Bcast", &shape)
	if err != nil {
		return err
	}
	bcast(k, root, elem.AsBytes(buf))
	return k.End()
}

// Ibcast starts a [Bcast].
func Ibcast[T any](c *proc.Comm, root int, buf []T) *proc.Request {
	shape := shapeOf[T](collective.KindBcast, root, len(buf))
	return start(c, "Ibcast", &shape, func(k *pt2pt.Call) { bcast(k, root, elem.AsBytes(buf)) })
}

func bcast(k *pt2pt.Call, root int, buf []byte) {
	checkRoot(k, root)
	collective.Bcast(k, root, buf)
}

// Gather puts rank r's send in block r of the root's recv.
func Gather[T any](ctx context.Context, c *proc.Comm, root int, send, recv []T) error {
	send, inPlace := ownBlock(c, send, recv)
	shape := shapeOf[T](collective.KindGather, root, len(send))
	k, err := begin(ctx, c, "Gather", &shape)
	if err != nil {
		return err
	}
	checkRoot(k, root)
	if c.Rank() == root || inPlace {
		checkWhole(k, "recv", len(recv), len(send))
	}
	collective.Gather(k, root, elem.AsBytes(send), elem.AsBytes(recv))
	return k.End()
}

// Scatter puts block r of the root's send in rank r's recv.
func Scatter[T any](ctx context.Context, c *proc.Comm, root int, send, recv []T) error {
	recv, inPlace := ownBlock(c, recv, send)
	shape := shapeOf[T](collective.KindScatter, root, len(recv))
	k, err := begin(ctx, c, "Scatter", &shape)
	if err != nil {
		return err
	}
	checkRoot(k, root)
	if c.Rank() == root || inPlace {
		checkWhole(k, "send", len(send), len(recv))
	}
	collective.Scatter(k, root, elem.AsBytes(send), elem.AsBytes(recv))
	return k.End()
}

// Allgather puts rank r's send in block r of every rank's recv.
func Allgather[T any](ctx context.Context, c *proc.Comm, send, recv []T) error {
	send, _ = ownBlock(c, send, recv)
	shape := shapeOf[T](collective.KindAllgather, 0, len(send))
	k, err := begin(ctx, c, "Allgather", &shape)
	if err != nil {
		return err
	}
	checkWhole(k, "recv", len(recv), len(send))
	collective.Allgather(k, elem.AsBytes(send), elem.AsBytes(recv))
	return k.End()
}

// Alltoall puts block j of rank i's send in block i of rank j's recv.
func Alltoall[T any](ctx context.Context, c *proc.Comm, send, recv []T) error {
	shape := shapeOf[T](collective.KindAlltoall, 0, len(send))
	k, err := begin(ctx, c, "Alltoall", &shape)
	if err != nil {
		return err
	}
	checkEqual(k, len(send), len(recv))
	checkWhole(k, "send", len(send), len(send)/c.Size())
	collective.Alltoall(k, elem.AsBytes(send), elem.AsBytes(recv))
	return k.End()
}
