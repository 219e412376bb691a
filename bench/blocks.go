package bench

import (
	"context"
	"fmt"
	"math"

	"github.com/weft/weft/proc/coll"
)

// blocks holds a rank's buffers in a collective that moves data unchanged. A round
// of any of them leaves each rank with one block of the size from every rank.
type blocks struct {
	send, recv []byte
	to, from   [][]byte // the blocks of send and of recv, cut before the clock runs
	offset     int      // where in its sender's pattern each block of recv begins
}

// addressing says what a rank sends to the others.
type addressing int

const (
	sameForAll addressing = iota
	oneForEach            // successive parts of its pattern, so that a block that goes astray shows
)

func (t trial) newBlocks(sent addressing) (*blocks, error) {
	rank, ranks := t.comm.Rank(), t.comm.Size()
	if err := t.checkBlocksFit(); err != nil {
		return nil, err
	}
	b, count := &blocks{recv: newBuffer(ranks * t.size)}, 1
	if sent == oneForEach {
		b.offset, count = rank*t.size, ranks
	}
	b.send = newOutbox(count*t.size, rank)
	b.to, b.from = cut(b.send, count), cut(b.recv, ranks)
	return b, nil
}

// checkBlocksFit fails unless one slice can hold a block for each rank.
func (t trial) checkBlocksFit() error {
	if t.size > math.MaxInt/t.comm.Size() {
		return fmt.Errorf("%d blocks of that size do not fit in a slice", t.comm.Size())
	}
	return nil
}

// cut divides buf into equal parts. Unlike slices.Chunk, it allows empty ones.
func cut(buf []byte, count int) [][]byte {
	parts, size := make([][]byte, count), len(buf)/count
	for i := range parts {
		parts[i] = buf[i*size:][:size]
	}
	return parts
}

func (b *blocks) spoil() {
	for rank, block := range b.from {
		spoil(block, b.offset, rank)
	}
}

func (b *blocks) check() error {
	for rank, block := range b.from {
		if err := verify(block, b.offset, rank); err != nil {
			return err
		}
	}
	return nil
}

func (t trial) measureBlocks(ctx context.Context, sent addressing, operations int, run func(ctx context.Context, b *blocks, rounds int) error) (Result, error) {
	b, err := t.newBlocks(sent)
	if err != nil {
		return Result{}, err
	}
	return t.measure(ctx, workload{
		operations: operations,
		run:        func(ctx context.Context, rounds int) error { return run(ctx, b, rounds) },
		spoil:      b.spoil,
		check:      b.check,
	})
}

// bcastRoots gives each root a block of its own, so that every broadcast of a round
// is verified, and not only the last.
func bcastRoots(ctx context.Context, t trial) (Result, error) {
	c := t.comm
	b, err := t.newBlocks(sameForAll)
	if err != nil {
		return Result{}, err
	}
	return t.measure(ctx, workload{
		operations: c.Size(),
		run: func(ctx context.Context, rounds int) error {
			for range rounds {
				for root, block := range b.from {
					if err := coll.Bcast(ctx, c, root, block); err != nil {
						return err
					}
				}
			}
			return nil
		},
		spoil: func() {
			b.spoil()
			copy(b.from[c.Rank()], b.send)
		},
		check: b.check,
	})
}

func gather(ctx context.Context, t trial) (Result, error) {
	return t.measureBlocks(ctx, sameForAll, t.comm.Size(), func(ctx context.Context, b *blocks, rounds int) error {
		for range rounds {
			for root := range b.from {
				if err := coll.Gather(ctx, t.comm, root, b.send, b.recv); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

func scatter(ctx context.Context, t trial) (Result, error) {
	return t.measureBlocks(ctx, oneForEach, t.comm.Size(), func(ctx context.Context, b *blocks, rounds int) error {
		for range rounds {
			for root, block := range b.from {
				if err := coll.Scatter(ctx, t.comm, root, b.send, block); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

func allgather(ctx context.Context, t trial) (Result, error) {
	return t.measureBlocks(ctx, sameForAll, 1, func(ctx context.Context, b *blocks, rounds int) error {
		for range rounds {
			if err := coll.Allgather(ctx, t.comm, b.send, b.recv); err != nil {
				return err
			}
		}
		return nil
	})
}

func alltoall(ctx context.Context, t trial) (Result, error) {
	return t.measureBlocks(ctx, oneForEach, 1, func(ctx context.Context, b *blocks, rounds int) error {
		for range rounds {
			if err := coll.Alltoall(ctx, t.comm, b.send, b.recv); err != nil {
				return err
			}
		}
		return nil
	})
}
