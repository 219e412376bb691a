// Package grid lays the ranks of a communicator out in a grid of any dimension, and exchanges
// the ghost cells of arrays that are divided among them.
//
// Grids and arrays are row-major: the last index varies fastest.
package grid

import (
	"context"
	"fmt"
	"slices"

	"github.com/weft/weft/internal/pt2pt"
	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/coll"
)

// An Axis is one dimension of a grid.
type Axis struct {
	// Ranks is how many lie along it. [New] chooses for each axis that has 0.
	Ranks int
	// Periodic joins its two ends.
	Periodic bool
}

// Grid is a communicator whose ranks have coordinates. It never changes.
type Grid struct {
	comm *proc.Comm
	axes []Axis
}

// New lays out all the ranks of c. It is collective. The numbers that it chooses are as even as
// they can be, the largest first. Axes that cannot hold just c's ranks, or that differ between
// ranks, give [proc.ErrCount] on all.
//
// The grid numbers its ranks afresh, so that hosts with equally many hold compact blocks of it. On
// one host they keep their numbers.
func New(ctx context.Context, c *proc.Comm, axes ...Axis) (*Grid, error) {
	hosts, err := survey(ctx, c, axes)
	if err != nil {
		return nil, err
	}
	g := &Grid{axes: slices.Clone(axes)}
	if err := choose(g.axes, c.Size()); err != nil {
		return nil, wrap(c, "grid.New", err)
	}
	if g.comm, err = c.Split(ctx, 0, g.place(hosts, c.Rank())); err != nil {
		return nil, err
	}
	return g, nil
}

// survey returns a number for each rank's host, once it has seen that all have the same axes.
func survey(ctx context.Context, c *proc.Comm, axes []Axis) (hosts []int, err error) {
	if c == nil {
		return nil, pt2pt.ErrNil
	}
	var own []int64
	for _, a := range axes {
		own = append(own, int64(a.Ranks), flag(a.Periodic))
	}
	all, err := coll.Allgatherv(ctx, c, own)
	if err != nil {
		return nil, err
	}
	for rank, theirs := range all {
		if !slices.Equal(theirs, all[0]) {
			return nil, wrap(c, "grid.New", fmt.Errorf("%w: ranks 0 and %d give different axes", proc.ErrCount, rank))
		}
		hosts = append(hosts, (*pt2pt.Comm)(c).Endpoint().HostOf[c.WorldRank(rank)])
	}
	return hosts, nil
}

func flag(set bool) int64 {
	if set {
		return 1
	}
	return 0
}

func wrap(c *proc.Comm, operation string, err error) error {
	return (*pt2pt.Comm)(c).Wrap(operation, err)
}

// Comm returns the grid's own communicator, whose ranks are those that its other methods take and
// return. Freeing it frees the grid.
func (g *Grid) Comm() *proc.Comm { return g.comm }

// Axes returns the axes, with the numbers that were chosen.
func (g *Grid) Axes() []Axis { return slices.Clone(g.axes) }

// Coords returns the coordinates of a rank, or nil if there is no such rank.
func (g *Grid) Coords(rank int) []int {
	if rank < 0 || rank >= g.comm.Size() {
		return nil
	}
	return coordsOf(rank, g.lengths())
}

// Rank returns the rank at the coordinates, which wrap round on periodic axes. Beyond the end of
// another it returns [proc.Null], with which every transfer does nothing. With too few or too
// many coordinates it returns [proc.Undefined].
func (g *Grid) Rank(coords ...int) (rank int) {
	if len(coords) != len(g.axes) {
		return proc.Undefined
	}
	for i, a := range g.axes {
		at := coords[i]
		if a.Periodic {
			at = (at%a.Ranks + a.Ranks) % a.Ranks
		}
		if at < 0 || at >= a.Ranks {
			return proc.Null
		}
		rank = rank*a.Ranks + at
	}
	return rank
}

// Shift returns the ranks that lie so many steps before the caller and after it along an axis, as
// [Grid.Rank] would. With no such axis both are [proc.Undefined].
func (g *Grid) Shift(axis, steps int) (before, after int) {
	if axis < 0 || axis >= len(g.axes) {
		return proc.Undefined, proc.Undefined
	}
	coords := g.Coords(g.comm.Rank())
	own := coords[axis]
	coords[axis] = own - steps
	before = g.Rank(coords...)
	coords[axis] = own + steps
	return before, g.Rank(coords...)
}

// Block divides an array of the given sizes, one for each axis, as evenly as it can, and returns where
// a rank's block starts and how long it is along each. Both are nil for no such rank or other sizes.
func (g *Grid) Block(rank int, sizes ...int) (starts, lengths []int) {
	coords := g.Coords(rank)
	if coords == nil || len(sizes) != len(g.axes) || slices.ContainsFunc(sizes, func(n int) bool { return n < 0 }) {
		return nil, nil
	}
	for i, at := range coords {
		least, longer := sizes[i]/g.axes[i].Ranks, sizes[i]%g.axes[i].Ranks
		starts, lengths = append(starts, at*least+min(at, longer)), append(lengths, least+int(flag(at < longer)))
	}
	return starts, lengths
}

// Sub returns the grid of the ranks that differ from the caller only along the given axes, which
// become its own in that order: a row, a column or a plane. It waits for nobody, but each of those
// ranks must make the same call. An invalid or repeated axis gives [proc.ErrCount].
func (g *Grid) Sub(axes ...int) (*Grid, error) {
	sub, size := new(Grid), 1
	for i, axis := range axes {
		if axis < 0 || axis >= len(g.axes) || slices.Contains(axes[:i], axis) {
			return nil, wrap(g.comm, "Grid.Sub", fmt.Errorf("%w: axis %d is repeated, or is not one of %d", proc.ErrCount, axis, len(g.axes)))
		}
		sub.axes, size = append(sub.axes, g.axes[axis]), size*g.axes[axis].Ranks
	}
	members, coords, lengths := make([]int, size), g.Coords(g.comm.Rank()), sub.lengths()
	for rank := range members {
		for i, at := range coordsOf(rank, lengths) {
			coords[axes[i]] = at
		}
		members[rank] = g.Rank(coords...)
	}
	var err error
	if sub.comm, err = g.comm.Subset(members); err != nil {
		return nil, err
	}
	return sub, nil
}

func (g *Grid) lengths() []int {
	lengths := make([]int, len(g.axes))
	for i, a := range g.axes {
		lengths[i] = a.Ranks
	}
	return lengths
}

// coordsOf returns those of a place in a row-major box.
func coordsOf(index int, lengths []int) []int {
	coords := make([]int, len(lengths))
	for i, n := range slices.Backward(lengths) {
		coords[i], index = index%n, index/n
	}
	return coords
}
