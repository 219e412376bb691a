package main

import (
	"context"

	"github.com/weft/weft/proc/grid"
)

// A field is one rank's block of a periodic cube of numbers, with one layer of ghosts.
type field struct {
	starts, lengths []int // along z, y and x
	line, plane     int   // from a cell to the next along y, and along z
	cells           []float64
	halo            *grid.Halo
	sides, corners  []float64 // see sumAround
}

func newField(ctx context.Context, g *grid.Grid, side int) (f *field, err error) {
	f = new(field)
	f.starts, f.lengths = g.Block(g.Comm().Rank(), side, side, side)
	shape := grid.Shape{Lengths: f.lengths, Ghosts: []int{1, 1, 1}, Corners: true}
	sizes := shape.Sizes()
	f.line, f.plane, f.cells = sizes[2], sizes[1]*sizes[2], make([]float64, shape.Len())
	f.sides, f.corners = make([]float64, f.line), make([]float64, f.line)
	f.halo, err = grid.NewHalo(ctx, g, f.cells, shape)
	return f, err
}

func (f *field) exchange(ctx context.Context, r *run) {
	r.weft(func() error { return f.halo.Exchange(ctx) })
}

// index returns that of a cell. The ghosts are at -1, and at the block's length.
func (f *field) index(z, y, x int) int { return (z+1)*f.plane + (y+1)*f.line + x + 1 }

// A row is the block's own cells at one z and y.
type row struct {
	z, y, at int
	cells    []float64
}

func (f *field) rows(yield func(row) bool) {
	for z := range f.lengths[0] {
		for y := range f.lengths[1] {
			if at := f.index(z, y, 0); !yield(row{z, y, at, f.cells[at:][:f.lengths[2]]}) {
				return
			}
		}
	}
}

// A stencil weighs a cell, the 6 that share a face with it, the 12 that share an edge, and the 8 at its corners.
type stencil [4]float64

// sumAround returns a row with its ghosts, and cell by cell the sums of the four rows beside it and of
// the four at its corners.
func (f *field) sumAround(z, y int) (middle, sides, corners []float64) {
	at := func(dz, dy int) []float64 { return f.cells[f.index(z+dz, y+dy, -1):][:f.line] }
	add := func(sums, a, b, c, d []float64) []float64 {
		for x := range sums {
			sums[x] = a[x] + b[x] + c[x] + d[x]
		}
		return sums
	}
	return at(0, 0), add(f.sides, at(-1, 0), at(1, 0), at(0, -1), at(0, 1)), add(f.corners, at(-1, -1), at(-1, 1), at(1, -1), at(1, 1))
}

// weigh applies s at one place in the rows from sumAround.
func (s *stencil) weigh(middle, sides, corners []float64, x int) float64 {
	return s[0]*middle[x] + s[1]*(middle[x-1]+middle[x+1]+sides[x]) + s[2]*(sides[x-1]+sides[x+1]+corners[x]) + s[3]*(corners[x-1]+corners[x+1])
}

// apply sets f to base plus a stencil of a like field, and fills its ghosts.
func (f *field) apply(ctx context.Context, r *run, base []float64, s stencil, of *field) {
	for row := range f.rows {
		middle, sides, corners := of.sumAround(row.z, row.y)
		for x, b := range base[row.at:][:len(row.cells)] {
			row.cells[x] = b + s.weigh(middle, sides, corners, x+1)
		}
	}
	f.exchange(ctx, r)
}

// under returns where a finer field's block starts within f's.
func (f *field) under(fine *field) (z, y, x int) {
	return fine.starts[0]/2 - f.starts[0], fine.starts[1]/2 - f.starts[1], fine.starts[2]/2 - f.starts[2]
}

// restrict sets the cells of f that a finer field's block covers. Each lies on a fine cell with odd coordinates.
func (f *field) restrict(fine *field) {
	z0, y0, x0 := f.under(fine)
	for z := range fine.lengths[0] / 2 {
		for y := range fine.lengths[1] / 2 {
			middle, sides, corners := fine.sumAround(2*z+1, 2*y+1)
			cells := f.cells[f.index(z0+z, y0+y, x0):][:fine.lengths[2]/2]
			for x := range cells {
				cells[x] = restriction.weigh(middle, sides, corners, 2*x+2)
			}
		}
	}
}

// interpolate adds to each cell the mean of the coarse cells that are nearest to it. Along each
// axis those are one and the same for an odd coordinate, and the two on either side for an even one.
func (f *field) interpolate(coarse *field) {
	z0, y0, x0 := coarse.under(f)
	means := coarse.sides[:f.lengths[2]/2+1]
	for row := range f.rows {
		at := func(z, y int) []float64 { return coarse.cells[coarse.index(z0+z>>1, y0+y>>1, x0-1):] }
		a, b, c, d := at(row.z-1, row.y-1), at(row.z-1, row.y), at(row.z, row.y-1), at(row.z, row.y)
		for x := range means {
			means[x] = (a[x] + b[x] + c[x] + d[x]) / 4
		}
		for x, mean := range means[1:] {
			row.cells[2*x] += (means[x] + mean) / 2
			row.cells[2*x+1] += mean
		}
	}
}
