package main

import (
	"context"
	"errors"

	"github.com/weft/weft/osc"
	"github.com/weft/weft/proc/grid"
)

// solveWithMessages computes the inside of the tile while its halo travels.
func solveWithMessages(ctx context.Context, g *grid.Grid, t *tile, steps int) (err error) {
	var halos [2]*grid.Halo // one for each of the arrays that take turns
	for i, cells := range [][]float64{t.cells, t.next} {
		if halos[i], err = grid.NewHalo(ctx, g, cells, t.shape()); err != nil {
			return err
		}
	}
	for step := range steps {
		halo := halos[step%2]
		if err := halo.Start(); err != nil {
			return err
		}
		t.advanceInside()
		if err := halo.Wait(ctx); err != nil {
			return err
		}
		t.advanceRim()
	}
	return errors.Join(halos[0].Free(), halos[1].Free())
}

// solveWithWindow takes tiles as wide as the plate. It exposes two rows of memory on
// each rank, into which its neighbours put their nearest rows. Nobody posts a receive.
func solveWithWindow(ctx context.Context, g *grid.Grid, t *tile, steps int) error {
	// Beyond the plate lies proc.Null, with which every transfer does nothing, so the
	// first and last ranks run the same code as the rest.
	above, below := g.Shift(0, 1)
	fromAbove, fromBelow := 0, len(t.row(0)) // where each neighbour's row starts in inbox
	inbox := make([]float64, 2*fromBelow)

	window, err := osc.Create(ctx, g.Comm(), inbox)
	if err != nil {
		return err
	}
	for range steps {
		// After this fence every rank has finished reading its inbox.
		if err := window.Fence(ctx); err != nil {
			return err
		}
		if err := window.Put(above, fromBelow, t.row(1)); err != nil {
			return err
		}
		if err := window.Put(below, fromAbove, t.row(t.height)); err != nil {
			return err
		}
		// After this one every row has arrived.
		if err := window.Fence(ctx); err != nil {
			return err
		}
		copy(t.row(0), inbox[fromAbove:])
		copy(t.row(t.height+1), inbox[fromBelow:])
		t.step()
	}
	return window.Free(ctx)
}
