package coll

import (
	"context"

	"github.com/weft/weft/internal/collective"
	"github.com/weft/weft/internal/elem"
	"github.com/weft/weft/internal/pt2pt"
	"github.com/weft/weft/proc"
)

// The forms that size their own results only block. Each helper serves both slices and
// the encodings of values, and takes what is wrong with its arguments so far.

// Gatherv gives the root every rank's send, whatever their lengths, in new slices.
// Other ranks get nil. Like the other uneven forms, it allocates at most 8 GiB at
// a time (1 GiB in a 32-bit program), and gives [proc.ErrCount] beyond that.
func Gatherv[T any](ctx context.Context, c *proc.Comm, root int, send []T) ([][]T, error) {
	return gatherv(ctx, c, "Gatherv", pt2pt.Gatherv, root, send, nil)
}

func gatherv[T any](ctx context.Context, c *proc.Comm, name string, kind pt2pt.Kind, root int, send []T, wrong error) ([][]T, error) {
	k, err := begin[T](ctx, c, name, kind, root, wrong)
	if err != nil {
		return nil, err
	}
	var parts [][]T
	if c.Rank() == root {
		parts = make([][]T, c.Size())
	}
	k.CountParts(sameBytes(send))
	collective.Gatherv(k, root, elem.AsBytes(send), func(rank, bytes int) []byte { return allocate(&parts[rank], bytes) })
	return end(k, parts)
}

// Scatterv gives rank r the root's send[r], whatever its length, in a new slice.
func Scatterv[T any](ctx context.Context, c *proc.Comm, root int, send [][]T) ([]T, error) {
	return scatterv(ctx, c, "Scatterv", pt2pt.Scatterv, root, send, nil)
}

func scatterv[T any](ctx context.Context, c *proc.Comm, name string, kind pt2pt.Kind, root int, send [][]T, wrong error) ([]T, error) {
	if wrong == nil && c.Rank() == root {
		wrong = partsError(c, "send", len(send))
	}
	k, err := begin[T](ctx, c, name, kind, root, wrong)
	if err != nil {
		return nil, err
	}
	var part []T
	k.CountParts(partBytes(send))
	collective.Scatterv(k, root, partsOf(send), func(_, bytes int) []byte { return allocate(&part, bytes) })
	return end(k, part)
}

// Allgatherv gives every rank all ranks' send, whatever their lengths, in new slices.
func Allgatherv[T any](ctx context.Context, c *proc.Comm, send []T) ([][]T, error) {
	return allgatherv(ctx, c, "Allgatherv", pt2pt.Allgatherv, send, nil)
}

func allgatherv[T any](ctx context.Context, c *proc.Comm, name string, kind pt2pt.Kind, send []T, wrong error) ([][]T, error) {
	k, err := begin[T](ctx, c, name, kind, 0, wrong)
	if err != nil {
		return nil, err
	}
	var all []T
	k.CountParts(sameBytes(send))
	offsets := collective.Allgatherv(k, elem.AsBytes(send), func(_, bytes int) []byte { return allocate(&all, bytes) })
	parts, t := make([][]T, c.Size()), elem.Of[T]()
	for rank := 0; rank < len(parts) && !k.Halted(); rank++ {
		from, to := t.Count(offsets[rank]), t.Count(offsets[rank+1])
		parts[rank] = all[from:to:to]
	}
	return end(k, parts)
}

// Alltoallv gives rank j every rank's send[j], whatever their lengths, in new slices.
func Alltoallv[T any](ctx context.Context, c *proc.Comm, send [][]T) ([][]T, error) {
	k, err := begin[T](ctx, c, "Alltoallv", pt2pt.Alltoallv, 0, partsError(c, "send", len(send)))
	if err != nil {
		return nil, err
	}
	parts := make([][]T, c.Size())
	k.CountParts(partBytes(send))
	collective.Alltoallv(k, partsOf(send), func(rank, bytes int) []byte { return allocate(&parts[rank], bytes) })
	return end(k, parts)
}

func begin[T any](ctx context.Context, c *proc.Comm, name string, kind pt2pt.Kind, root int, wrong error) (*pt2pt.Call, error) {
	p := plan{Shape: pt2pt.Shape{Kind: kind, Root: root, Type: elem.Of[T]()}, Err: wrong}
	return p.Begin(ctx, inner(c), name)
}

func partsOf[T any](parts [][]T) func(rank int) []byte {
	return func(rank int) []byte { return elem.AsBytes(parts[rank]) }
}

func sameBytes[T any](s []T) func(rank int) int {
	return func(int) int { return len(elem.AsBytes(s)) }
}

func partBytes[T any](parts [][]T) func(rank int) int {
	return func(rank int) int { return len(elem.AsBytes(parts[rank])) }
}

func allocate[T any](part *[]T, bytes int) []byte {
	*part = make([]T, elem.Of[T]().Count(bytes))
	return elem.AsBytes(*part)
}

func end[S any](k *pt2pt.Call, result []S) ([]S, error) {
	if err := k.End(); err != nil {
		return nil, err
	}
	return result, nil
}
