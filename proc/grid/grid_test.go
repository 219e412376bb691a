package grid_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/coll"
	"github.com/weft/weft/proc/grid"
)

func newGrid(r *testjob.Rank, axes ...grid.Axis) *grid.Grid {
	g, err := grid.New(r.Ctx, r.World, axes...)
	r.Must(err)
	return g
}

func errorOf[T any](_ T, err error) error { return err }

func want(r *testjob.Rank, text string, got ...any) {
	if fmt.Sprintln(got...) != text+"\n" {
		r.Fatalf("got %v, want %s", got, text)
	}
}

func TestCoordinatesShiftsAndBlocks(t *testing.T) {
	testjob.Config{Path: testjob.Shm}.Run(t, 6, func(r *testjob.Rank) {
		g := newGrid(r, grid.Axis{}, grid.Axis{Periodic: true})
		want(r, fmt.Sprint("[{3 false} {2 true}] ", r.ID), g.Axes(), g.Comm().Rank())
		want(r, "[2 0] [] 5 5 2 true true", g.Coords(4), g.Coords(6), g.Rank(2, 1), g.Rank(2, -1), g.Rank(1, 8), g.Rank(3, 0) == proc.Null, g.Rank(1) == proc.Undefined)
		shifts := map[int][2]int{0: {proc.Null, 2}, 3: {1, 5}, 4: {2, proc.Null}}
		if before, after := g.Shift(0, 1); shifts[r.ID] != [2]int{} && shifts[r.ID] != [2]int{before, after} {
			r.Fatalf("the shift gives %d and %d", before, after)
		}
		if before, after := g.Shift(1, -3); before != r.ID^1 || after != r.ID^1 {
			r.Fatalf("the periodic shift gives %d and %d", before, after)
		}
		for rank, text := range map[int]string{0: "[0 0] [4 1]", 3: "[4 1] [3 0]", 4: "[7 0] [3 1]", 6: "[] []"} {
			starts, lengths := g.Block(rank, 10, 1)
			want(r, text, starts, lengths)
		}
	})
}

func TestSubGridsAreRowsColumnsAndPlanes(t *testing.T) {
	testjob.Config{Path: testjob.Mixed}.Run(t, 12, func(r *testjob.Rank) {
		g := newGrid(r, grid.Axis{Ranks: 2}, grid.Axis{Ranks: 3, Periodic: true}, grid.Axis{})
		own := g.Coords(g.Comm().Rank())
		for _, axes := range [][]int{{1}, {0}, {2, 1}, {}} {
			sub, err := g.Sub(axes...)
			r.Must(err)
			ranks := make([]int, sub.Comm().Size())
			r.Must(coll.Allgather(r.Ctx, sub.Comm(), []int{g.Comm().Rank()}, ranks))
			for i, rank := range ranks {
				coords := slices.Clone(own)
				for j, axis := range axes {
					coords[axis] = sub.Coords(i)[j]
					want(r, fmt.Sprint(g.Axes()[axis]), sub.Axes()[j])
				}
				want(r, fmt.Sprint(coords), g.Coords(rank))
			}
		}
		r.Fails(errorOf(g.Sub(1, 1)), proc.ErrCount)
		r.Fails(errorOf(g.Sub(3)), proc.ErrCount)
	})
}

func TestNeighboursShareAHostWhereTheyCan(t *testing.T) {
	for hosts, crossings := range map[string]int{"abcdabcdabcdabcd": 8, "aaaaaaaabbbbbbbb": 4, "aaaabbbbbbbbbbbb": 4} {
		testjob.Config{Path: testjob.Mixed}.Run(t, len(hosts), func(r *testjob.Rank) {
			g, own := newGrid(r, grid.Axis{}, grid.Axis{}), 0
			for axis := range 2 {
				if _, after := g.Shift(axis, 1); g.Comm().Transport(after) == "tcp" {
					own++
				}
			}
			total, err := coll.AllreduceOne(r.Ctx, r.World, own, proc.Sum)
			want(r, fmt.Sprint(crossings, " <nil>"), total, err)
		}, testjob.OnHosts(hosts))
	}
}

func TestAxesThatDoNotFitAreRefusedOnEveryRank(t *testing.T) {
	testjob.Config{Path: testjob.Shm}.Run(t, 4, func(r *testjob.Rank) {
		for _, axes := range [][]grid.Axis{{}, {{Ranks: 3}, {}}, {{Ranks: 2}}, {{Ranks: -2}, {Ranks: -2}}, {{Ranks: 4}, {Ranks: 2}}, {{Periodic: r.ID == 3}}} {
			r.Fails(errorOf(grid.New(r.Ctx, r.World, axes...)), proc.ErrCount)
		}
		r.Fails(errorOf(grid.New(r.Ctx, nil)), proc.ErrClosed)
		newGrid(r, grid.Axis{})
	})
}
