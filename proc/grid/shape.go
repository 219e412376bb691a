package grid

import (
	"context"
	"fmt"
	"slices"

	"github.com/weft/weft/internal/elem"
	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/coll"
)

// A Shape describes one rank's block of an array. Along each axis the block holds Ghosts cells, its
// own Lengths, and Ghosts again. An array with several values to a cell has an element that is a Go
// array or a struct.
type Shape struct {
	// Lengths may differ between ranks, but not across the face that two neighbours share.
	Lengths []int
	// Ghosts are the same on every rank, and no more than its own cells.
	Ghosts []int
	// Corners also fills the ghost cells that belong to diagonal neighbours, as a 9- or 27-point
	// stencil needs. At most 8 axes may then have ghosts.
	Corners bool
}

const maxCornerAxes = 8

// Sizes returns the block's length along each axis, with its ghosts.
func (s Shape) Sizes() []int {
	sizes := slices.Clone(s.Lengths)
	for i := range min(len(sizes), len(s.Ghosts)) {
		sizes[i] += 2 * s.Ghosts[i]
	}
	return sizes
}

// Len returns the number of its cells, with its ghosts.
func (s Shape) Len() int {
	n := 1
	for _, size := range s.Sizes() {
		n *= size
	}
	return n
}

// directions returns the steps, of -1, 0 or 1 along each axis, to the neighbours that share cells.
// The reverse of the list holds their opposites.
func (s Shape) directions() [][]int {
	all := [][]int{make([]int, len(s.Ghosts))} // the middle one is always no step
	for axis, ghosts := range s.Ghosts {
		if ghosts == 0 {
			continue
		}
		from := all
		if !s.Corners {
			from = all[len(all)/2:][:1]
		}
		stepped := func(step int) (directions [][]int) {
			for _, d := range from {
				directions = append(directions, slices.Clone(d))
				directions[len(directions)-1][axis] = step
			}
			return directions
		}
		all = slices.Concat(stepped(-1), all, stepped(+1))
	}
	return slices.Delete(all, len(all)/2, len(all)/2+1)
}

// side returns the ghost cells in a direction, or else the block's own cells next to them.
func (s Shape) side(direction []int, ghosts bool) *proc.Layout {
	starts, lengths := slices.Clone(s.Ghosts), slices.Clone(s.Lengths)
	for i, step := range direction {
		if step != 0 {
			lengths[i] = s.Ghosts[i]
		}
		if step > 0 {
			starts[i] = s.Lengths[i]
		}
		if ghosts {
			starts[i] += step * s.Ghosts[i]
		}
	}
	l, _ := proc.Subarray(s.Sizes(), lengths, starts) // the shape has been checked
	return l
}

// agreeOn returns the same error on every rank unless all the shapes fit.
func (g *Grid) agreeOn(ctx context.Context, shape Shape, cells int, t *elem.Type) error {
	own := []int64{int64(t.Signature), flag(shape.Corners)}
	for _, n := range slices.Concat(shape.Ghosts, shape.Lengths) {
		own = append(own, int64(n))
	}
	misfit := shape.check(len(g.axes), cells)
	if misfit != nil {
		own = nil
	}
	all, err := coll.Allgatherv(ctx, g.comm, own)
	if err != nil {
		return err
	}
	if misfit == nil {
		misfit = g.compare(all)
	}
	if misfit != nil {
		return wrap(g.comm, "NewHalo", fmt.Errorf("%w: %w", proc.ErrCount, misfit))
	}
	if rank := slices.IndexFunc(all, func(theirs []int64) bool { return theirs[0] != own[0] }); rank >= 0 {
		return wrap(g.comm, "NewHalo", fmt.Errorf("%w: the cells are %s here, and not on rank %d", proc.ErrType, t.Name, rank))
	}
	return nil
}

func (s Shape) check(axes, cells int) error {
	if len(s.Lengths) != axes || len(s.Ghosts) != axes {
		return fmt.Errorf("the grid has %d axes, and the shape %d lengths and %d numbers of ghosts", axes, len(s.Lengths), len(s.Ghosts))
	}
	ghosted, total := 0, 1.0 // in which nothing overflows
	for i, ghosts := range s.Ghosts {
		if ghosts < 0 || ghosts > s.Lengths[i] {
			return fmt.Errorf("along axis %d the block has %d cells of its own, and cannot have %d ghosts", i, s.Lengths[i], ghosts)
		}
		ghosted, total = ghosted+min(ghosts, 1), total*(float64(s.Lengths[i])+2*float64(ghosts))
	}
	if total != float64(cells) {
		return fmt.Errorf("a block of %v with ghosts of %v has %.0f cells, and the slice %d", s.Lengths, s.Ghosts, total, cells)
	}
	if s.Corners && ghosted > maxCornerAxes {
		return fmt.Errorf("%d axes have ghosts, and with corners the limit is %d", ghosted, maxCornerAxes)
	}
	return nil
}

// compare checks what agreeOn has gathered. Blocks fit if each length depends only on the coordinate along its own axis.
func (g *Grid) compare(shapes [][]int64) error {
	if rank := slices.IndexFunc(shapes, func(s []int64) bool { return len(s) == 0 }); rank >= 0 {
		return fmt.Errorf("the shape of rank %d does not suit its cells or the grid", rank)
	}
	common := 2 + len(g.axes)
	for rank, shape := range shapes {
		if !slices.Equal(shape[1:common], shapes[0][1:common]) {
			return fmt.Errorf("ranks 0 and %d differ in their ghosts or corners", rank)
		}
		for axis, at := range g.Coords(rank) {
			onAxis := make([]int, len(g.axes))
			onAxis[axis] = at
			if other := g.Rank(onAxis...); shape[common+axis] != shapes[other][common+axis] {
				return fmt.Errorf("ranks %d and %d lie level along axis %d, and have %d and %d cells along it", other, rank, axis, shapes[other][common+axis], shape[common+axis])
			}
		}
	}
	return nil
}
