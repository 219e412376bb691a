package main

import (
	"context"
	"math/rand/v2"

	"github.com/weft/weft/osc"
	"github.com/weft/weft/proc"
)

// lookAhead is how many updates a rank has under way at once.
const lookAhead = 1024

// streamOf returns the source of a rank's updates, which is the same whoever asks.
func streamOf(rank int) *rand.PCG { return rand.NewPCG(uint64(rank), 0) }

// place returns the word of the table that a value updates.
func (p problem) place(value uint64, ranks int) (rank, disp int) {
	return int(value / uint64(p.words) % uint64(ranks)), int(value % uint64(p.words))
}

// update XORs this rank's values into the table. Accumulate is atomic, so none is
// lost when ranks hit the same word.
func update(ctx context.Context, world *proc.Comm, table *osc.Window[uint64], p problem) error {
	if err := table.LockAll(ctx); err != nil {
		return err
	}
	stream, values := streamOf(world.Rank()), make([]uint64, lookAhead)
	for left := p.updates; left > 0; left -= lookAhead {
		for i := range min(left, lookAhead) {
			values[i] = stream.Uint64()
			rank, disp := p.place(values[i], world.Size())
			if err := table.Accumulate(rank, disp, values[i:i+1], proc.Xor); err != nil {
				return err
			}
		}
		// Each operation owns its element of values until a flush. A local one
		// frees them all, and does not wait to hear from the targets.
		if err := table.FlushLocalAll(ctx); err != nil {
			return err
		}
	}
	return table.UnlockAll(ctx)
}

// wrongWords replays all the ranks' updates on a private copy of one rank's part,
// and counts the words that differ. XOR commutes, so their order does not matter.
func wrongWords(part []uint64, owner, ranks int, p problem) (wrong int64) {
	want := make([]uint64, p.words)
	for origin := range ranks {
		stream := streamOf(origin)
		for range p.updates {
			value := stream.Uint64()
			if rank, disp := p.place(value, ranks); rank == owner {
				want[disp] ^= value
			}
		}
	}
	for i := range want {
		if part[i] != want[i] {
			wrong++
		}
	}
	return wrong
}
