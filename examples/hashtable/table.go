package main

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/weft/weft/osc"
	"github.com/weft/weft/proc"
)

// A slot is two elements of the window: a key, then its count.
const (
	slotElements = 2
	vacant       = 0 // the key of a slot that nobody has claimed, as all are at first
)

var errFull = errors.New("every slot is taken")

// table maps keys other than zero to counts. Each rank holds some of its slots, and
// any rank uses any slot with no help from the holder.
//
// The table stays inside one LockAll epoch, which keeps nobody out. What makes it
// safe is that every access is atomic, and that a slot's key changes only once.
type table struct {
	window       *osc.Window[uint64]
	ranks, slots int // slots counts those of one rank
}

// openTable is collective, as is close.
func openTable(ctx context.Context, world *proc.Comm, slots int) (*table, error) {
	window, err := osc.Allocate[uint64](ctx, world, slots*slotElements)
	if err != nil {
		return nil, err
	}
	return &table{window, world.Size(), slots}, window.LockAll(ctx)
}

func (t *table) close(ctx context.Context) error {
	if err := t.window.UnlockAll(ctx); err != nil {
		return err
	}
	return t.window.Free(ctx)
}

// probe yields the rank and displacement of every slot, in the order in which all
// ranks try them for a key.
func (t *table) probe(key uint64) iter.Seq2[int, int] {
	total := t.ranks * t.slots
	first := int((key * 0x9e3779b97f4a7c15 >> 32) % uint64(total))
	return func(yield func(rank, disp int) bool) {
		for i := range total {
			slot := (first + i) % total
			if !yield(slot/t.slots, slot%t.slots*slotElements) {
				return
			}
		}
	}
}

// add counts a key once more, and reports whether this call put it in the table.
func (t *table) add(ctx context.Context, key uint64) (inserted bool, err error) {
	for rank, disp := range t.probe(key) {
		// Of the ranks that race for a vacant slot, one finds it vacant, and the
		// others find that one's key.
		found, err := t.window.CompareAndSwap(ctx, rank, disp, vacant, key)
		if err != nil {
			return false, err
		}
		if found == vacant || found == key {
			_, err := t.window.FetchAndOp(ctx, rank, disp+1, 1, proc.Sum)
			return found == vacant, err
		}
	}
	return false, fmt.Errorf("adding key %d: %w", key, errFull)
}

// count returns how often a key has been added.
func (t *table) count(ctx context.Context, key uint64) (uint64, error) {
	for rank, disp := range t.probe(key) {
		switch found, err := t.read(ctx, rank, disp); {
		case err != nil || found == vacant:
			return 0, err
		case found == key:
			return t.read(ctx, rank, disp+1)
		}
	}
	return 0, nil
}

// read is atomic, which a Get is not, so it is safe while other ranks add.
func (t *table) read(ctx context.Context, rank, disp int) (uint64, error) {
	return t.window.FetchAndOp(ctx, rank, disp, 0, proc.NoOp)
}
