package main

import (
	"context"

	"github.com/weft/weft/osc"
	"github.com/weft/weft/proc"
)

// neighbours returns the ranks that own the adjacent strips. Beyond the plate
// lies proc.Null, with which every transfer does nothing, so the first and last
// ranks run the same code as the rest.
func neighbours(world *proc.Comm) (above, below int) {
	above, below = world.Rank()-1, world.Rank()+1
	if above < 0 {
		above = proc.Null
	}
	if below == world.Size() {
		below = proc.Null
	}
	return above, below
}

// solveWithMessages shifts a row up the plate and a row down it before each
// step. Sendrecv does both halves at once, so no order of ranks can deadlock.
func solveWithMessages(ctx context.Context, world *proc.Comm, s *strip, steps int) error {
	above, below := neighbours(world)
	for range steps {
		if _, err := proc.Sendrecv(ctx, world, above, tagHalo, s.topRow(), below, tagHalo, s.haloBelow()); err != nil {
			return err
		}
		if _, err := proc.Sendrecv(ctx, world, below, tagHalo, s.bottomRow(), above, tagHalo, s.haloAbove()); err != nil {
			return err
		}
		s.step()
	}
	return nil
}

// solveWithWindow exposes two rows of memory on each rank, into which its
// neighbours put their nearest rows. Nobody posts a receive.
func solveWithWindow(ctx context.Context, world *proc.Comm, s *strip, steps int) error {
	above, below := neighbours(world)
	inbox := make([]float64, 2*s.width)
	fromAbove, fromBelow := 0, s.width // where each neighbour's row starts in inbox

	window, err := osc.Create(ctx, world, inbox)
	if err != nil {
		return err
	}
	for range steps {
		// After this fence every rank has finished reading its inbox.
		if err := window.Fence(ctx); err != nil {
			return err
		}
		if err := window.Put(above, fromBelow, s.topRow()); err != nil {
			return err
		}
		if err := window.Put(below, fromAbove, s.bottomRow()); err != nil {
			return err
		}
		// After this one every row has arrived.
		if err := window.Fence(ctx); err != nil {
			return err
		}
		copy(s.haloAbove(), inbox[fromAbove:])
		copy(s.haloBelow(), inbox[fromBelow:])
		s.step()
	}
	return window.Free(ctx)
}
