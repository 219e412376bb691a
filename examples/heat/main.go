// Heat follows the cooling of a square plate whose edges are held at zero.
//
// Each rank owns a strip of the plate's rows. A cell's next temperature depends
// on the four cells around it, so before every step a rank needs the nearest
// row of each neighbouring strip: its halo. At the end rank 0 gathers the strips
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
)

// The tags say what a message holds.
const (
	tagHalo = iota
	tagStrip
)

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

// run is what every rank does. Only rank 0 writes to out.
func run(ctx context.Context, world *proc.Comm, p problem, out io.Writer) error {
	if p.size < world.Size() {
		return fmt.Errorf("-size %d leaves some of the %d ranks without a row", p.size, world.Size())
	}
	if p.steps < 0 {
		return fmt.Errorf("-steps %d is negative", p.steps)
	}
	solve, halos := solveWithMessages, "by messages"
	if p.window {
		solve, halos = solveWithWindow, "through a window"
	}

	mine := newStrip(p.size, world.Rank(), world.Size())
	start := time.Now()
	if err := solve(ctx, world, mine, p.steps); err != nil {
		return err
	}
	elapsed := time.Since(start)

	plate, err := gather(ctx, world, mine)
	if err != nil || world.Rank() != 0 {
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

// gather returns the whole plate on rank 0, and nil on the others.
func gather(ctx context.Context, world *proc.Comm, mine *strip) ([]float64, error) {
	if world.Rank() != 0 {
		return nil, proc.Send(ctx, world, 0, tagStrip, mine.owned())
	}
	plate := slices.Clone(mine.owned())
	for rank := 1; rank < world.Size(); rank++ {
		// Strips differ in height, so the message decides the length.
		cells, _, err := proc.RecvAlloc[float64](ctx, world, rank, tagStrip)
		if err != nil {
			return nil, err
		}
		plate = append(plate, cells...)
	}
	return plate, nil
}

// largestError solves the problem as a single strip and compares plate with it.
func largestError(plate []float64, p problem) float64 {
	serial := newStrip(p.size, 0, 1)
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
