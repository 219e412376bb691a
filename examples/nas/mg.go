package main

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/weft/weft/proc/coll"
	"github.com/weft/weft/proc/grid"
)

var mgClasses = map[string]struct {
	side int
	norm float64
}{"S": {32, 0.5307707005734e-4}, "W": {128, 0.6467329375339e-5}, "A": {256, 0.2433365309069e-5}}

var (
	minusLaplacian = stencil{8.0 / 3, 0, -1.0 / 6, -1.0 / 12}
	smoother       = stencil{-3.0 / 8, 1.0 / 32, -1.0 / 64, 0}
	restriction    = stencil{1.0 / 2, 1.0 / 4, 1.0 / 8, 1.0 / 16}
)

// A level is the problem on a cube of one fineness.
type level struct {
	solution, residual *field
	whole              bool // it is too coarse to divide, so every rank has all of it
}

// mg solves Poisson's equation on a periodic cube by multigrid V-cycles.
func mg(ctx context.Context, r *run, class string) ([]value, error) {
	const cycles = 4
	p := mgClasses[class]
	levels, err := newLevels(ctx, r, p.side)
	if err != nil {
		return nil, err
	}
	top, norm := levels[0], 0.0
	charges := top.residual.charges(ctx, r, p.side)
	r.timed(ctx, func() {
		top.residual.apply(ctx, r, charges, minusLaplacian, top.solution)
		for range cycles {
			cycle(ctx, r, levels, charges)
			top.residual.apply(ctx, r, charges, minusLaplacian, top.solution)
		}
		for row := range top.residual.rows {
			norm += dot(row.cells, row.cells)
		}
		norm = math.Sqrt(sum(ctx, r, []float64{norm})[0] / math.Pow(float64(p.side), 3))
	})
	return []value{{"norm", norm, p.norm, 1e-8}}, r.err
}

// newLevels returns those from the given side down to 2.
func newLevels(ctx context.Context, r *run, side int) (levels []level, err error) {
	periodic := grid.Axis{Periodic: true}
	everyone, err := grid.New(ctx, r.world, periodic, periodic, periodic)
	if err != nil {
		return nil, err
	}
	widest := everyone.Axes()[0].Ranks
	if ranks := r.world.Size(); ranks&(ranks-1) != 0 || 2*widest > side {
		return nil, fmt.Errorf("mg of this class needs a power of two ranks, up to %d", side*side*side/8)
	}
	self, err := r.world.Subset([]int{r.world.Rank()})
	if err != nil {
		return nil, err
	}
	alone, err := grid.New(ctx, self, periodic, periodic, periodic)
	for ; err == nil && side >= 2; side /= 2 {
		l, g := level{whole: side < 2*widest}, everyone
		if l.whole {
			g = alone
		}
		if l.solution, err = newField(ctx, g, side); err == nil {
			l.residual, err = newField(ctx, g, side)
		}
		levels = append(levels, l)
	}
	return levels, err
}

// cycle improves the first level's solution for a right-hand side, whose residual it has.
func cycle(ctx context.Context, r *run, levels []level, rightSide []float64) {
	fine := levels[0]
	if len(levels) > 1 {
		coarse := levels[1]
		clear(coarse.solution.cells)
		clear(coarse.residual.cells)
		coarse.residual.restrict(fine.residual)
		if coarse.whole && !fine.whole {
			sum(ctx, r, coarse.residual.cells)
		}
		coarse.residual.exchange(ctx, r)
		cycle(ctx, r, levels[1:], coarse.residual.cells)
		fine.solution.interpolate(coarse.solution)
		fine.solution.exchange(ctx, r)
		fine.residual.apply(ctx, r, rightSide, minusLaplacian, fine.solution)
	}
	fine.solution.apply(ctx, r, fine.solution.cells, smoother, fine.residual)
}

// charges returns cells like f's. Of a random number for each, the ten least become -1, the ten
// greatest 1, and the others 0.
func (f *field) charges(ctx context.Context, r *run, side int) []float64 {
	const count = 10
	type draw struct {
		Value    float64
		Rank, At int64
	}
	extremes := func(draws []draw) []draw {
		slices.SortFunc(draws, func(a, b draw) int { return cmp.Compare(a.Value, b.Value) })
		return slices.Delete(draws, min(count, len(draws)), max(len(draws)-count, min(count, len(draws))))
	}
	var own []draw
	for row := range f.rows {
		numbers := usualSeed.after(((f.starts[0]+row.z)*side+f.starts[1]+row.y)*side + f.starts[2])
		for x := range row.cells {
			if v := numbers.next(); len(own) < 2*count || v < own[count-1].Value || v > own[count].Value {
				own = extremes(append(own, draw{v, int64(r.world.Rank()), int64(row.at + x)}))
			}
		}
	}
	var all [][]draw
	r.weft(func() (err error) {
		all, err = coll.Allgatherv(ctx, r.world, own)
		return err
	})
	cells := make([]float64, len(f.cells))
	for i, d := range extremes(slices.Concat(all...)) {
		if int(d.Rank) == r.world.Rank() {
			cells[d.At] = float64(i/count*2 - 1)
		}
	}
	return cells
}
