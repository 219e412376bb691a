// Heat follows the cooling of a square plate whose edges are held at zero.
//
// Each rank owns a tile of the plate. A cell's next temperature depends on the
// four cells around it, so in every step a rank needs the nearest row or column
// of each neighbouring tile: its halo. At the end rank 0 gathers the tiles
// and checks them against a plate that it solves alone.
//
//	weft run -n 4 ./examples/heat           # halos travel as messages
//	weft run -n 4 ./examples/heat -window   # halos are put into a window
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/grid"
)

const tagTile = 1

type problem struct {
	size   int // cells along each side of the plate
	steps  int
	window bool
}

func main() {
	var p problem
	flag.IntVar(&p.size, "size", 256, "`cells` along each side of the plate")
	flag.IntVar(&p.steps, "steps", 1000, "`number` of time steps")
	flag.BoolVar(&p.window, "window", false, "exchange halos through a window instead of by messages")
	flag.Parse()

	proc.Main(func(ctx context.Context, world *proc.Comm) error {
		return run(ctx, world, p, os.Stdout)
	})
}

// run is what every rank does. Only the grid's rank 0 writes to out.
func run(ctx context.Context, world *proc.Comm, p problem, out io.Writer) error {
	if p.steps < 0 {
		return fmt.Errorf("-steps %d is negative", p.steps)
	}
	solve, halos, across := solveWithMessages, "by messages", grid.Axis{}
	if p.window {
		solve, halos, across = solveWithWindow, "through a window", grid.Axis{Ranks: 1}
	}
	g, err := grid.New(ctx, world, grid.Axis{}, across)
	if err != nil {
		return err
	}
	if p.size < g.Axes()[0].Ranks {
		return fmt.Errorf("-size %d leaves some of the %d ranks without a row", p.size, world.Size())
	}

	starts, lengths := g.Block(g.Comm().Rank(), p.size, p.size)
	mine := newTile(p.size, starts, lengths)
	start := time.Now()
	if err := solve(ctx, g, mine, p.steps); err != nil {
		return err
	}
	elapsed := time.Since(start)

	plate, err := gather(ctx, g, mine, p.size)
	if err != nil || plate == nil {
		return err
	}
	worst := largestError(plate, p)
	fmt.Fprintf(out, "plate       %d x %d, %d steps\n", p.size, p.size, p.steps)
	fmt.Fprintf(out, "ranks       %d, halos %s\n", world.Size(), halos)
	fmt.Fprintf(out, "transports  %s\n", transports(world))
	fmt.Fprintf(out, "time        %v\n", elapsed.Round(time.Microsecond))
	fmt.Fprintf(out, "error       %g against a serial solve\n", worst)

	// Both solves do the same arithmetic on each cell, so not even rounding differs.
	if worst != 0 {
		return fmt.Errorf("the result differs from the serial one by up to %g", worst)
	}
	return nil
}

// gather returns the whole plate on the grid's rank 0, and nil on the others.
func gather(ctx context.Context, g *grid.Grid, mine *tile, size int) (plate []float64, err error) {
	comm, cells := g.Comm(), mine.owned()
	if comm.Rank() != 0 {
		return nil, proc.Send(ctx, comm, 0, tagTile, cells)
	}
	plate = make([]float64, size*size)
	for rank := range comm.Size() {
		if rank != 0 {
			// Tiles differ in size, so the message decides the length.
			if cells, _, err = proc.RecvAlloc[float64](ctx, comm, rank, tagTile); err != nil {
				return nil, err
			}
		}
		starts, lengths := g.Block(rank, size, size)
		for y := range lengths[0] {
			copy(plate[(starts[0]+y)*size+starts[1]:], cells[y*lengths[1]:][:lengths[1]])
		}
	}
	return plate, nil
}

// largestError solves the problem as a single tile and compares plate with it.
func largestError(plate []float64, p problem) float64 {
	serial := newTile(p.size, []int{0, 0}, []int{p.size, p.size})
	for range p.steps {
		serial.step()
	}
	worst := 0.0
	for i, want := range serial.owned() {
		worst = max(worst, math.Abs(plate[i]-want))
	}
	return worst
}

// transports names the ways in which this rank reaches the others.
func transports(world *proc.Comm) string {
	var names []string
	for rank := range world.Size() {
		if rank != world.Rank() || world.Size() == 1 {
			names = append(names, world.Transport(rank))
		}
	}
	slices.Sort(names)
	return strings.Join(slices.Compact(names), ", ")
}
