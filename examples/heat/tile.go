package main

import (
	"math"

	"github.com/weft/weft/proc/grid"
)

// diffusion is the share of the difference between two adjacent cells that
// flows in one step. Above a quarter the method is unstable.
const diffusion = 0.2

// A tile is one rank's part of the plate. Rows 1 to height and columns 1 to
// width are its own, and the ghost cells round them are its halo. Those that no
// neighbour fills stay zero: they are the plate's cold edge.
type tile struct {
	height, width int
	cells, next   []float64
}

// newTile returns the part of a plate of the given size that has those starts and lengths.
func newTile(size int, starts, lengths []int) *tile {
	t := &tile{height: lengths[0], width: lengths[1]}
	t.cells, t.next = make([]float64, t.shape().Len()), make([]float64, t.shape().Len())
	for y := 1; y <= t.height; y++ {
		for x := 1; x <= t.width; x++ {
			t.row(y)[x] = initialTemperature(float64(starts[1]+x)/float64(size), float64(starts[0]+y)/float64(size))
		}
	}
	return t
}

// initialTemperature describes a hot spot away from the centre of the unit square.
func initialTemperature(x, y float64) float64 {
	return 100 * math.Exp(-4*math.Hypot(x-0.3, y-0.4))
}

func (t *tile) shape() grid.Shape {
	return grid.Shape{Lengths: []int{t.height, t.width}, Ghosts: []int{1, 1}}
}

// row returns one with its ghosts.
func (t *tile) row(y int) []float64 { return t.cells[y*(t.width+2):][:t.width+2] }

// owned returns a copy of the tile's own cells.
func (t *tile) owned() (cells []float64) {
	for y := 1; y <= t.height; y++ {
		cells = append(cells, t.row(y)[1:t.width+1]...)
	}
	return cells
}

// advanceInside begins a time step with the cells that need no ghost.
func (t *tile) advanceInside() {
	for y := 2; y < t.height; y++ {
		t.advance(y, 2, t.width-1)
	}
}

// advanceRim ends the step. The halo must be current.
func (t *tile) advanceRim() {
	t.advance(1, 1, t.width)
	t.advance(t.height, 1, t.width)
	for y := 2; y < t.height; y++ {
		t.advance(y, 1, 1)
		t.advance(y, t.width, t.width)
	}
	t.cells, t.next = t.next, t.cells
}

// step is both halves.
func (t *tile) step() {
	t.advanceInside()
	t.advanceRim()
}

func (t *tile) advance(y, first, last int) {
	above, row, below, next := t.row(y-1), t.row(y), t.row(y+1), t.next[y*(t.width+2):]
	for x := first; x <= last; x++ {
		next[x] = row[x] + diffusion*(above[x]+below[x]+row[x-1]+row[x+1]-4*row[x])
	}
}
