package coll

import (
	"context"

	"github.com/weft/weft/internal/base/pool"
	"github.com/weft/weft/internal/collective"
	"github.com/weft/weft/internal/elem"
	"github.com/weft/weft/internal/pt2pt"
	"github.com/weft/weft/proc"
)

// Reduce combines all ranks' send, element by element, into the root's recv.
func Reduce[T any](ctx context.Context, c *proc.Comm, root int, send, recv []T, op proc.Op) error {
	if done, err := collective.CombineInline(ctx, inner(c), pt2pt.Reduce, root, typeOf[T](), elem.AsBytes(send), elem.AsBytes(recv), op); done {
		return err
	}
	return reduce(new(plan), c, root, send, recv, op).Run(ctx, inner(c), "Reduce")
}

// Ireduce starts a [Reduce].
func Ireduce[T any](c *proc.Comm, root int, send, recv []T, op proc.Op) *proc.Request {
	return start(c, "Ireduce", reduce(new(plan), c, root, send, recv, op))
}

func reduce[T any](p *plan, c *proc.Comm, root int, send, recv []T, op proc.Op) *plan {
	reduction(p, pt2pt.Reduce, root, send, recv, op)
	if c.Rank() == root {
		checkEqual(p, len(send), len(recv))
	}
	return p
}

// Allreduce combines all ranks' send, element by element, into every rank's recv.
func Allreduce[T any](ctx context.Context, c *proc.Comm, send, recv []T, op proc.Op) error {
	if done, err := collective.CombineInline(ctx, inner(c), pt2pt.Allreduce, 0, typeOf[T](), elem.AsBytes(send), elem.AsBytes(recv), op); done {
		return err
	}
	return elementwise(new(plan), pt2pt.Allreduce, send, recv, op).Run(ctx, inner(c), "Allreduce")
}

// AllreduceOne is [Allreduce] of a single element, with no allocation.
func AllreduceOne[T any](ctx context.Context, c *proc.Comm, v T, op proc.Op) (T, error) {
	t := typeOf[T]()
	if t.Err != nil || t.Size == 0 {
		return v, Allreduce(ctx, c, []T{v}, []T{v}, op)
	}
	staged := pool.Get(t.Size) // v itself would escape to the heap
	defer pool.Put(staged)
	one := elem.As[T](staged.B)
	one[0] = v
	err := Allreduce(ctx, c, one, one, op)
	return one[0], err
}

// Iallreduce starts an [Allreduce].
func Iallreduce[T any](c *proc.Comm, send, recv []T, op proc.Op) *proc.Request {
	return start(c, "Iallreduce", elementwise(new(plan), pt2pt.Allreduce, send, recv, op))
}

// AllreduceInit returns a persistent [Iallreduce].
func AllreduceInit[T any](c *proc.Comm, send, recv []T, op proc.Op) (*proc.Request, error) {
	return keep(c, "AllreduceInit", elementwise(new(plan), pt2pt.Allreduce, send, recv, op))
}

// Scan combines the send of ranks 0 to r, element by element, into rank r's recv.
func Scan[T any](ctx context.Context, c *proc.Comm, send, recv []T, op proc.Op) error {
	if done, err := collective.CombineInline(ctx, inner(c), pt2pt.Scan, 0, typeOf[T](), elem.AsBytes(send), elem.AsBytes(recv), op); done {
		return err
	}
	return elementwise(new(plan), pt2pt.Scan, send, recv, op).Run(ctx, inner(c), "Scan")
}

// Iscan starts a [Scan].
func Iscan[T any](c *proc.Comm, send, recv []T, op proc.Op) *proc.Request {
	return start(c, "Iscan", elementwise(new(plan), pt2pt.Scan, send, recv, op))
}

// Exscan is [Scan] without rank r's own send. It leaves rank 0's recv unchanged.
func Exscan[T any](ctx context.Context, c *proc.Comm, send, recv []T, op proc.Op) error {
	if done, err := collective.CombineInline(ctx, inner(c), pt2pt.Exscan, 0, typeOf[T](), elem.AsBytes(send), elem.AsBytes(recv), op); done {
		return err
	}
	return exscan(new(plan), c, send, recv, op).Run(ctx, inner(c), "Exscan")
}

// Iexscan starts an [Exscan].
func Iexscan[T any](c *proc.Comm, send, recv []T, op proc.Op) *proc.Request {
	return start(c, "Iexscan", exscan(new(plan), c, send, recv, op))
}

func exscan[T any](p *plan, c *proc.Comm, send, recv []T, op proc.Op) *plan {
	if c.Rank() == 0 && recv == nil {
		recv = send // which, on that rank, is not written
	}
	return elementwise(p, pt2pt.Exscan, send, recv, op)
}

// ReduceScatter combines all ranks' send, element by element, and puts block r of
// the result in rank r's recv. Each block is as long as that recv, and together
// they must be as long as send.
func ReduceScatter[T any](ctx context.Context, c *proc.Comm, send, recv []T, op proc.Op) error {
	if done, err := collective.ReduceScatterInline(ctx, inner(c), typeOf[T](), elem.AsBytes(send), elem.AsBytes(recv), op); done {
		return err
	}
	return reduction(new(plan), pt2pt.ReduceScatter, 0, send, recv, op).Run(ctx, inner(c), "ReduceScatter")
}

// IreduceScatter starts a [ReduceScatter].
func IreduceScatter[T any](c *proc.Comm, send, recv []T, op proc.Op) *proc.Request {
	return start(c, "IreduceScatter", reduction(new(plan), pt2pt.ReduceScatter, 0, send, recv, op))
}

// elementwise plans a reduction whose result is as long as send on every rank.
func elementwise[T any](p *plan, kind pt2pt.Kind, send, recv []T, op proc.Op) *plan {
	reduction(p, kind, 0, send, recv, op)
	checkEqual(p, len(send), len(recv))
	return p
}

func reduction[T any](p *plan, kind pt2pt.Kind, root int, send, recv []T, op proc.Op) *plan {
	describe(p, kind, root, len(send), send, recv)
	p.Reducer = elem.Predefined(op, p.Type)
	if p.Reducer != nil {
		p.Op = p.Reducer.Op
	} else {
		p.Reducer, p.Err = elem.ReducerFor[T](op)
	}
	return p
}
