package bench

import (
	"context"

	"github.com/weft/weft/proc/coll"
)

// The uneven collectives get parts of equal length, so that beside its even form
// each shows what it costs to allow for any lengths.

func gatherv(ctx context.Context, t trial) (Result, error) {
	return t.measureBlocks(ctx, sameForAll, t.comm.Size(), func(ctx context.Context, b *blocks, rounds int) error {
		for range rounds {
			for root := range b.from {
				if err := coll.GathervInto(ctx, t.comm, root, b.send, b.from); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

func scatterv(ctx context.Context, t trial) (Result, error) {
	return t.measureBlocks(ctx, oneForEach, t.comm.Size(), func(ctx context.Context, b *blocks, rounds int) error {
		for range rounds {
			for root, part := range b.from {
				if err := coll.ScattervInto(ctx, t.comm, root, b.to, part); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

func allgatherv(ctx context.Context, t trial) (Result, error) {
	return t.measureBlocks(ctx, sameForAll, 1, func(ctx context.Context, b *blocks, rounds int) error {
		for range rounds {
			if err := coll.AllgathervInto(ctx, t.comm, b.send, b.from); err != nil {
				return err
			}
		}
		return nil
	})
}

func alltoallv(ctx context.Context, t trial) (Result, error) {
	return t.measureBlocks(ctx, oneForEach, 1, func(ctx context.Context, b *blocks, rounds int) error {
		for range rounds {
			if err := coll.AlltoallvInto(ctx, t.comm, b.to, b.from); err != nil {
				return err
			}
		}
		return nil
	})
}
