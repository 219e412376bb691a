package grid_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/weft/weft/internal/base/race"
	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/grid"
)

const untouched = -1

// expected returns what each cell of a block holds after an exchange, if the whole array holds each
// cell's own index plus an offset. The second result says which cells are the block's own.
func expected(g *grid.Grid, sizes []int, shape grid.Shape, offset int) (cells []int32, own []bool) {
	starts, _ := g.Block(g.Comm().Rank(), sizes...)
	for i := range shape.Len() {
		index, stride, ghostly, outside := 0, 1, 0, false
		for axis, size := range slices.Backward(shape.Sizes()) {
			local := i%size - shape.Ghosts[axis]
			i /= size
			if local < 0 || local >= shape.Lengths[axis] {
				ghostly++
			}
			at := starts[axis] + local
			outside = outside || !g.Axes()[axis].Periodic && (at < 0 || at >= sizes[axis])
			index, stride = index+stride*((at+sizes[axis])%sizes[axis]), stride*sizes[axis]
		}
		if outside || ghostly > 1 && !shape.Corners {
			index = untouched - offset
		}
		cells, own = append(cells, int32(index+offset)), append(own, ghostly == 0)
	}
	return cells, own
}

func TestGhostsHoldTheNeighboursCellsAndNothingElseChanges(t *testing.T) {
	for _, ranks := range []int{1, 6} {
		t.Run(fmt.Sprint(ranks, " ranks"), func(t *testing.T) {
			testjob.Run(t, ranks, func(r *testjob.Rank) {
				random := rand.New(rand.NewPCG(5, 6))
				for range 12 {
					axes := make([]grid.Axis, 1+random.IntN(4))
					for i := range axes {
						axes[i].Periodic = random.IntN(2) == 0
					}
					g, shape := newGrid(r, axes...), grid.Shape{Corners: random.IntN(2) == 0}
					var sizes []int
					for _, a := range g.Axes() {
						shape.Ghosts = append(shape.Ghosts, random.IntN(3))
						sizes = append(sizes, 2*a.Ranks+random.IntN(120/len(axes)/len(axes)))
					}
					_, shape.Lengths = g.Block(g.Comm().Rank(), sizes...)
					cells := slices.Repeat([]int32{untouched}, shape.Len())
					h, err := grid.NewHalo(r.Ctx, g, cells, shape)
					r.Must(err)
					for round := range 2 {
						want, own := expected(g, sizes, shape, 1_000_000*round)
						for i := range cells {
							if own[i] {
								cells[i] = want[i]
							}
						}
						r.Must(h.Exchange(r.Ctx))
						if !slices.Equal(cells, want) {
							r.Fatalf("on %v, the block %+v of %v is wrong", g.Axes(), shape, sizes)
						}
					}
					r.Must(h.Free())
				}
			})
		})
	}
}

func TestHalosAreApartAndOneThatIsNotWaitedForStaysUnderWay(t *testing.T) {
	testjob.Run(t, 2, func(r *testjob.Rank) {
		g, shape := newGrid(r, grid.Axis{Periodic: true}), grid.Shape{Lengths: []int{1}, Ghosts: []int{1}}
		arrays := [][]int{{0, 10 + r.ID, 0}, {0, 20 + r.ID, 0}}
		var halos []*grid.Halo
		for _, cells := range arrays {
			h, err := grid.NewHalo(r.Ctx, g, cells, shape)
			r.Must(err)
			halos = append(halos, h)
		}
		r.Must(halos[r.ID].Start())
		r.Fails(halos[r.ID].Wait(testjob.Ended()), context.Canceled)
		if halos[r.ID].Start() == nil {
			r.Fatalf("it has started twice")
		}
		r.Meet("started")
		r.Must(halos[1-r.ID].Exchange(r.Ctx))
		r.Must(halos[r.ID].Wait(r.Ctx))
		want(r, []string{"[[11 10 11] [21 20 21]]", "[[10 11 10] [20 21 20]]"}[r.ID], arrays)
		r.Must(halos[0].Free())
		r.Fails(halos[0].Exchange(r.Ctx), proc.ErrClosed)
	})
}

func TestShapesThatDoNotFitAreRefusedOnEveryRank(t *testing.T) {
	testjob.Config{Path: testjob.Shm}.Run(t, 2, func(r *testjob.Rank) {
		g := newGrid(r, grid.Axis{}, grid.Axis{})
		good := grid.Shape{Lengths: []int{3 + r.ID, 4}, Ghosts: []int{1, 1}}
		for _, bad := range []grid.Shape{
			{Lengths: []int{3}, Ghosts: []int{1}},
			{Lengths: []int{0, 4}, Ghosts: []int{1, 1}},
			{Lengths: []int{3, 4}, Ghosts: []int{1, -1}},
			{Lengths: []int{3, 4}, Ghosts: []int{2, 1}},
			{Lengths: []int{3, 4}, Ghosts: []int{1, 1}, Corners: true},
			{Lengths: []int{3, 5}, Ghosts: []int{1, 1}},
		} {
			shape := []grid.Shape{good, bad}[r.ID]
			r.Fails(errorOf(grid.NewHalo(r.Ctx, g, make([]byte, shape.Len()), shape)), proc.ErrCount)
		}
		r.Fails(errorOf(grid.NewHalo(r.Ctx, g, make([]byte, good.Len()+r.ID), good)), proc.ErrCount)
		r.Fails(errorOf(grid.NewHalo(r.Ctx, g, make([]string, good.Len()), good)), proc.ErrType)
		if r.ID == 0 {
			r.Fails(errorOf(grid.NewHalo(r.Ctx, g, make([]byte, good.Len()), good)), proc.ErrType)
		} else {
			r.Fails(errorOf(grid.NewHalo(r.Ctx, g, make([]float64, good.Len()), good)), proc.ErrType)
		}
		r.Fails((*grid.Halo)(nil).Exchange(r.Ctx), proc.ErrClosed)
		r.Fails(errorOf(grid.NewHalo(r.Ctx, nil, []byte{}, good)), proc.ErrClosed)
		r.Must(errorOf(grid.NewHalo(r.Ctx, g, make([]byte, good.Len()), good)))
	})
}

func TestADeathFailsTheExchangesOfRanksThatAreNotItsNeighbours(t *testing.T) {
	for _, path := range []testjob.Path{testjob.Shm, testjob.TCP, testjob.Mixed} {
		t.Run(string(path), func(t *testing.T) {
			p := testjob.Config{Path: path}.Spawn(t, 4, func(r *testjob.Rank) {
				h, err := grid.NewHalo(r.Ctx, newGrid(r, grid.Axis{}), make([]int, 3), grid.Shape{Lengths: []int{1}, Ghosts: []int{1}})
				r.Must(err)
				r.Meet("planned")
				r.Signal("exchanging", r.ID)
				for err == nil {
					err = h.Exchange(r.Ctx)
				}
				if _, gone := errors.AsType[*proc.PeerError](err); !gone && !errors.Is(err, proc.ErrRevoked) {
					r.Fatalf("got %v", err)
				}
				r.Must(errorOf(r.World.Shrink(r.Ctx)))
			})
			p.Await("exchanging", 0)
			p.Kill(0)
			p.Wait()
		})
	}
}

func TestAnExchangeAllocatesNothing(t *testing.T) {
	if race.Enabled {
		t.Skip("the race detector empties pools at random")
	}
	for _, path := range []testjob.Path{testjob.Shm, testjob.TCP} {
		t.Run(string(path), func(t *testing.T) {
			testjob.Config{Path: path}.Spawn(t, 2, func(r *testjob.Rank) {
				g := newGrid(r, grid.Axis{Periodic: true}, grid.Axis{Periodic: true})
				for _, side := range []int{8, 10_000} {
					shape := grid.Shape{Lengths: []int{4, side}, Ghosts: []int{1, 1}, Corners: true}
					h, err := grid.NewHalo(r.Ctx, g, make([]float64, shape.Len()), shape)
					r.Must(err)
					if n := testing.AllocsPerRun(300, func() { r.Must(h.Exchange(r.Ctx)) }); n > 0 {
						r.Fatalf("with rows of %d, an exchange allocates %v times", side, n)
					}
				}
			}).Wait()
		})
	}
}
