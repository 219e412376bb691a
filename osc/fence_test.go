package osc_test

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/weft/weft/osc"
)

func TestFenceCompletesOperationsFromAndOnTheCaller(t *testing.T) {
	eachWindowAndProcesses(t, 3, func(r *rank) {
		n := streamedCount[int](r)
		w, got := newWindow[int](r, n), make([]int, n)
		for round := range 3 {
			w.fence(osc.NoPrecede)
			src := sequence(round+r.ID, n)
			r.Must(w.Put(r.right(), w.at(r.right(), 0), src))
			w.fence(osc.NoStore, osc.NoPut)
			clear(src)
			equal(r, "the window", w.mem, sequence(round+r.left(), n))
			r.Must(w.Get(r.right(), w.at(r.right(), 0), got))
			w.fence(osc.NoStore | osc.NoSucceed)
			clear(w.mem) // too late to change what the neighbour gets
			equal(r, "what Get read", got, sequence(round+r.ID, n))
		}
		w.free()
	})
}

func TestNoRankLeavesFenceBeforeAllHaveEnteredWhateverTheAssertions(t *testing.T) {
	var entered atomic.Int64
	eachWindow(t, 3, func(r *rank) {
		w := newWindow[int](r, 1)
		for asserts := range osc.NoCheck {
			if r.ID == int(asserts)%r.Size && asserts%5 == 0 {
				time.Sleep(500 * time.Microsecond)
			}
			before := entered.Add(1) - 1
			w.fence(asserts)
			if all := (before/3 + 1) * 3; entered.Load() < all {
				r.Fatalf("left a Fence with assertions %b before all had entered", asserts)
			}
		}
		w.free()
	})
}

func TestFenceOrdersOperationsOfDifferentOriginsOnAThirdRank(t *testing.T) {
	eachWindow(t, 3, func(r *rank) {
		n := streamedCount[int](r)
		w := newWindow[int](r, n)
		w.fence()
		for round := range 6 {
			writer, target, last := round%3, (round+1+round/3)%3, []int{0}
			if r.ID == writer {
				r.Must(w.Put(target, w.at(target, 0), repeated(round+1, n)))
			}
			w.fence()
			r.Must(w.Get(target, w.at(target, n-1), last))
			w.fence()
			equal(r, "the last element", last, []int{round + 1})
		}
		w.free()
	})
}
