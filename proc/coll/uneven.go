package coll

import (
	"context"
	"fmt"

	"github.com/weft/weft/internal/collective"
	"github.com/weft/weft/internal/elem"
	"github.com/weft/weft/internal/pt2pt"
	"github.com/weft/weft/proc"
)

// Gatherv gives the root every rank's send, whatever their lengths, in new slices.
// Other ranks get nil. Like the other uneven forms, it allocates at most 8 GiB at
// a time (1 GiB in a 32-bit program), and gives [proc.ErrCount] beyond that.
func Gatherv[T any](ctx context.Context, c *proc.Comm, root int, send []T) ([][]T, error) {
	shape := shapeOf[T](collective.KindGatherv, root, 0)
	k, err := begin(ctx, c, "Gatherv", &shape)
	if err != nil {
		return nil, err
	}
	var parts [][]T
	checkRoot(k, root)
	if c.Rank() == root {
		parts = make([][]T, c.Size())
	}
	collective.Gatherv(k, root, elem.AsBytes(send), func(rank, bytes int) []byte { return allocate(&parts[rank], bytes) })
	return end(k, parts)
}

// Scatterv gives rank r the root's send[r], whatever its length, in a new slice.
func Scatterv[T any](ctx context.Context, c *proc.Comm, root int, send [][]T) ([]T, error) {
	shape := shapeOf[T](collective.KindScatterv, root, 0)
	k, err := begin(ctx, c, "Scatterv", &shape)
	if err != nil {
		return nil, err
	}
	checkRoot(k, root)
	if c.Rank() == root {
		checkParts(k, len(send))
	}
	var part []T
	collective.Scatterv(k, root, partsOf(send), func(_, bytes int) []byte { return allocate(&part, bytes) })
	return end(k, part)
}

// Allgatherv gives every rank all ranks' send, whatever their lengths, in new slices.
func Allgatherv[T any](ctx context.Context, c *proc.Comm, send []T) ([][]T, error) {
	shape := shapeOf[T](collective.KindAllgatherv, 0, 0)
	k, err := begin(ctx, c, "Allgatherv", &shape)
	if err != nil {
		return nil, err
	}
	var all []T
	offsets := collective.Allgatherv(k, elem.AsBytes(send), func(_, bytes int) []byte { return allocate(&all, bytes) })
	if err := k.End(); err != nil {
		return nil, err
	}
	parts := make([][]T, c.Size())
	for rank := range parts {
		from, to := shape.Type.Count(offsets[rank]), shape.Type.Count(offsets[rank+1])
		parts[rank] = all[from:to:to]
	}
	return parts, nil
}

// Alltoallv gives rank j every rank's send[j], whatever their lengths, in new slices.
func Alltoallv[T any](ctx context.Context, c *proc.Comm, send [][]T) ([][]T, error) {
	shape := shapeOf[T](collective.KindAlltoallv, 0, 0)
	k, err := begin(ctx, c, "Alltoallv", &shape)
	if err != nil {
		return nil, err
	}
	checkParts(k, len(send))
	parts := make([][]T, c.Size())
	collective.Alltoallv(k, partsOf(send), func(rank, bytes int) []byte { return allocate(&parts[rank], bytes) })
	return end(k, parts)
}

func checkParts(k *pt2pt.Call, parts int) {
	if size := k.Comm().Size(); parts != size {
		k.Fail(fmt.Errorf("%w: send has %d parts for %d ranks", proc.ErrCount, parts, size))
	}
}

func partsOf[T any](parts [][]T) func(rank int) []byte {
	return func(rank int) []byte { return elem.AsBytes(parts[rank]) }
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
