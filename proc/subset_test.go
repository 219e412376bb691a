package proc_test

import (
	"slices"
	"testing"

	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/osc"
	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/coll"
)

func subsetOf(r *testjob.Rank, c *proc.Comm, ranks ...int) *proc.Comm {
	d, err := c.Subset(ranks)
	r.Must(err)
	return d
}

// gathers checks that c's collectives see those world ranks, before and after it has a board.
func gathers(r *testjob.Rank, c *proc.Comm, want []int) {
	for range 20 {
		got := make([]int, c.Size())
		r.Must(coll.Allgather(r.Ctx, c, []int{r.ID}, got))
		if !slices.Equal(got, want) {
			r.Fatalf("gathered %v, want %v", got, want)
		}
	}
}

func TestSubsetHasTheListedRanksInTheOrderOfTheList(t *testing.T) {
	derivedJobs(t, []int{5}, func(r *testjob.Rank) {
		reversed := splitOf(r, r.World, 0, -r.ID)
		for _, list := range [][]int{{0, 1, 2, 3, 4}, {3, 0, 4}, {2}, {}, nil} {
			mirrored := make([]int, len(list))
			for i, rank := range list {
				mirrored[i] = r.Size - 1 - rank
			}
			for i, want := range [][]int{list, mirrored} {
				passed := slices.Clone(list)
				c := subsetOf(r, []*proc.Comm{r.World, reversed}[i], passed...)
				clear(passed) // which it must not keep
				equal(r, c != nil, slices.Contains(want, r.ID))
				if c != nil {
					hasMembers(r, c, want)
					gathers(r, c, want)
					r.Must(c.Free())
				}
			}
		}
	})
}

func TestSubsetsNeverCollide(t *testing.T) {
	derivedJobs(t, []int{3}, func(r *testjob.Rank) {
		dup := dupOf(r, r.World)
		comms := []*proc.Comm{r.World, dup}
		for round := range 3 {
			for range (r.ID + round) % 3 {
				r.Must(subsetOf(r, r.World, r.ID).Free())
			}
			same := subsetOf(r, r.World, 0, 1, 2)
			comms = append(comms, same, subsetOf(r, r.World, 2, 1, 0), subsetOf(r, dup, 0, 1, 2), subsetOf(r, same, 0, 1, 2), dupOf(r, same))
		}
		keptApart(r, comms)
	})
}

func TestOverlappingSubsetsAreMadeAndUsedAtOnce(t *testing.T) {
	lists := [][]int{{0, 1, 2}, {2, 1, 0}, {1, 2, 3}, {3, 0}, {4, 3, 2, 1, 0}}
	testjob.Run(t, 5, func(r *testjob.Rank) {
		r.Together(len(lists), func(i int) {
			if slices.Contains(lists[i], r.ID) {
				gathers(r, subsetOf(r, r.World, lists[i]...), lists[i])
			}
		})
	})
}

func TestSubsetWaitsForNobodyAndNeedsOnlyItsMembers(t *testing.T) {
	derivedJobs(t, []int{4}, func(r *testjob.Rank) {
		switch r.ID {
		case 0:
			r.Await("finished")
		case 1:
			with(r, 1).die()
		case 2:
			c := subsetOf(r, r.World, 3, 2)
			early := proc.Isend(c, 0, 5, []int{42})
			r.Signal("made")
			gathers(r, c, []int{3, 2})
			r.Must(errOf(early.Wait(r.Ctx)))
			r.Signal("finished")
		case 3:
			r.Await("made")
			c, got := subsetOf(r, r.World, 3, 2), []int{0}
			r.Must(errOf(proc.Recv(r.Ctx, c, 1, 5, got)))
			equal(r, got[0], 42)
			gathers(r, c, []int{3, 2})
		}
	})
}

func TestSubsetCarriesAWindowAndShrinks(t *testing.T) {
	derivedJobs(t, []int{5}, func(r *testjob.Rank) {
		list := []int{4, 1, 0, 3}
		c := subsetOf(r, r.World, list...)
		if c == nil {
			return
		}
		w, err := osc.Allocate[int](r.Ctx, c, 1)
		r.Must(err)
		r.Must(w.Fence(r.Ctx))
		r.Must(w.Put((c.Rank()+1)%c.Size(), 0, []int{r.ID}))
		r.Must(w.Fence(r.Ctx))
		equal(r, w.Local()[0], list[(c.Rank()+c.Size()-1)%c.Size()])
		r.Must(w.Free(r.Ctx))

		r.Signal("freed", r.ID)
		if r.ID == 1 {
			for _, rank := range list {
				r.Await("freed", rank)
			}
			with(r, 1).die()
			return
		}
		with(r, 1).died(coll.Barrier(r.Ctx, c))
		rest := shrinkOf(r, c)
		hasMembers(r, rest, []int{4, 0, 3})
		gathers(r, rest, []int{4, 0, 3})
	})
}

func TestSubsetRefusesBadListsAndCountsNoneOfThem(t *testing.T) {
	derivedJobs(t, []int{3}, func(r *testjob.Rank) {
		for _, list := range [][]int{{-1}, {0, 3}, {0, 1, 0}, {proc.Null}, {1, proc.AnySource}, {0, 1, 2, 2}}[r.ID:] {
			c, err := r.World.Subset(list)
			r.Fails(err, proc.ErrRank)
			r.Must(mentions(err, "Subset"))
			equal(r, c, nil)
		}
		c := subsetOf(r, r.World, 0, 1, 2)
		hasMembers(r, c, []int{0, 1, 2})
		r.Must(c.Free())
		_, err := c.Subset([]int{0, 1, 2})
		r.Fails(err, proc.ErrClosed)
		_, err = (*proc.Comm)(nil).Subset([]int{0})
		r.Must(mentions(err, "communicator"))
	})
}
