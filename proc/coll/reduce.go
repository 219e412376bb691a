package coll

import (
	"context"
	"reflect"

	"github.com/weft/weft/internal/collective"
	"github.com/weft/weft/internal/elem"
	"github.com/weft/weft/internal/pt2pt"
	"github.com/weft/weft/proc"
)

// A reduction is the description of a collective that takes an operator.
type reduction struct {
	shape pt2pt.Shape
	op    elem.Reducer
	err   error
}

func describe[T any](r *reduction, kind uint8, root int, send []T, op proc.Op) {
	r.op, r.err = elem.ReducerFor[T](op)
	t := elem.Of[T]()
	r.shape.Kind, r.shape.Op, r.shape.Root, r.shape.Bytes, r.shape.Type = kind, uint8(r.op.Op), root, len(send)*t.Size, t
}

func (r *reduction) check(k *pt2pt.Call) {
	if r.err != nil {
		k.Fail(r.err)
	}
}

// Reduce combines all ranks' send, element by element, into the root's recv.
func Reduce[T any](ctx context.Context, c *proc.Comm, root int, send, recv []T, op proc.Op) error {
	var r reduction
	describe(&r, collective.KindReduce, root, send, op)
	k, err := begin(ctx, c, "Reduce", &r.shape)
	if err != nil {
		return err
	}
	checkRoot(k, root)
	r.check(k)
	if c.Rank() == root {
		checkEqual(k, len(send), len(recv))
	}
	collective.Reduce(k, root, elem.AsBytes(send), elem.AsBytes(recv), r.op)
	return k.End()
}

// Allreduce combines all ranks' send, element by element, into every rank's recv.
func Allreduce[T any](ctx context.Context, c *proc.Comm, send, recv []T, op proc.Op) error {
	t := elem.Scalars[reflect.TypeFor[T]().Kind()]
	predefined, _ := op.(elem.Op)
	kernel := scalarKernel(t, predefined)
	if kernel == nil || len(send) != len(recv) {
		return elementwise(ctx, c, "Allreduce", collective.KindAllreduce, collective.Allreduce, send, recv, op)
	}
	// The arguments are plainly right, and a short call has no time to spare for describing them.
	own, acc := elem.AsBytes(send), elem.AsBytes(recv)
	k, err := begin(ctx, c, "Allreduce", &pt2pt.Shape{Kind: collective.KindAllreduce, Op: uint8(predefined), Bytes: len(own), Type: t})
	if err != nil {
		return err
	}
	if !collective.AllreduceShort(k, own, acc, kernel) {
		collective.Allreduce(k, own, acc, elem.Reducer{Op: predefined, Commutes: true, Size: t.Size, Kernel: kernel})
	}
	return k.End()
}

// scalarKernel returns the kernel with which a collective reduces a scalar, or nil.
func scalarKernel(t *elem.Type, op elem.Op) elem.Kernel {
	if t == nil || op >= elem.Replace {
		return nil
	}
	return elem.KernelFor(op, t.Class)
}

// Iallreduce starts an [Allreduce]. It takes its place in the call order at once,
// and advances with no further call.
func Iallreduce[T any](c *proc.Comm, send, recv []T, op proc.Op) *proc.Request {
	var r reduction
	describe(&r, collective.KindAllreduce, 0, send, op)
	return start(c, "Iallreduce", &r.shape, func(k *pt2pt.Call) {
		r.check(k)
		checkEqual(k, len(send), len(recv))
		collective.Allreduce(k, elem.AsBytes(send), elem.AsBytes(recv), r.op)
	})
}

// Scan combines the send of ranks 0 to r, element by element, into rank r's recv.
func Scan[T any](ctx context.Context, c *proc.Comm, send, recv []T, op proc.Op) error {
	return elementwise(ctx, c, "Scan", collective.KindScan, collective.Scan, send, recv, op)
}

// Exscan is [Scan] without rank r's own send. It leaves rank 0's recv unchanged.
func Exscan[T any](ctx context.Context, c *proc.Comm, send, recv []T, op proc.Op) error {
	if c.Rank() == 0 && recv == nil {
		recv = send // which, on that rank, is not written
	}
	return elementwise(ctx, c, "Exscan", collective.KindExscan, collective.Exscan, send, recv, op)
}

// ReduceScatter combines all ranks' send, element by element, and puts block r of
// the result in rank r's recv. Each block is as long as that recv, and together
// they must be as long as send.
func ReduceScatter[T any](ctx context.Context, c *proc.Comm, send, recv []T, op proc.Op) error {
	return elementwise(ctx, c, "ReduceScatter", collective.KindReduceScatter, collective.ReduceScatter, send, recv, op)
}

type algorithm func(k *pt2pt.Call, send, recv []byte, op elem.Reducer)

// elementwise runs a reduction that has no root.
func elementwise[T any](ctx context.Context, c *proc.Comm, name string, kind uint8, run algorithm, send, recv []T, op proc.Op) error {
	var r reduction
	describe(&r, kind, 0, send, op)
	k, err := begin(ctx, c, name, &r.shape)
	if err != nil {
		return err
	}
	r.check(k)
	if kind != collective.KindReduceScatter {
		checkEqual(k, len(send), len(recv))
	}
	run(k, elem.AsBytes(send), elem.AsBytes(recv), r.op)
	return k.End()
}
