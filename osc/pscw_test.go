package osc_test

import (
	"context"
	"errors"
	"runtime"
	"testing"
	"time"

	"github.com/weft/weft/osc"
	"github.com/weft/weft/proc"
)

func TestPostFromAnotherRankNeverStandsInForTheOneAwaited(t *testing.T) {
	eachWindowAndProcesses(t, 3, func(r *rank) {
		w := newWindow[int](r, 2)
		for round := 1; round <= 2; round++ {
			switch r.ID {
			case 0:
				r.hear(2)
				r.tell(1)
				for target := 1; target <= 2; target++ {
					got := []int{0}
					r.Must(w.Start(r.Ctx, []int{target}))
					r.Must(w.Get(target, w.at(target, 0), got))
					r.Must(w.Put(target, w.at(target, 1), []int{round}))
					r.Must(w.Complete(r.Ctx))
					equal(r, "what Get read", got, []int{10*round + target})
				}
			default:
				if r.ID == 1 {
					r.hear(0)
					time.Sleep(2 * time.Millisecond) // time for a Start that is wrongly satisfied to go on
				}
				equal(r, "the window before Post", w.mem[1:], []int{round - 1})
				w.mem[0] = 10*round + r.ID
				r.Must(w.Post([]int{0}))
				if r.ID == 2 {
					r.tell(0)
				}
				r.Must(w.Wait(r.Ctx))
				equal(r, "the window after Wait", w.mem[1:], []int{round})
			}
			w.fence()
		}
		w.free()
	})
}

func TestWaitNeedsEveryOriginEvenOneThatSendsNothing(t *testing.T) {
	eachWindow(t, 3, func(r *rank) {
		n := streamedCount[int](r)
		w := newWindow[int](r, n)
		switch r.ID {
		case 0:
			r.Must(w.Post([]int{2, 1}))
			r.hear(2) // so its Complete has returned, with no Wait here
			for range 3 {
				if done, err := w.Test(); done || err != nil {
					r.Fatalf("Test gave %v and %v with an origin still to come", done, err)
				}
			}
			r.tell(1)
			for done := false; !done; runtime.Gosched() {
				var err error
				done, err = w.Test()
				r.Must(errors.Join(err, r.Ctx.Err()))
			}
			equal(r, "the window", w.mem, sequence(1, n))
			r.Fails(w.Wait(r.Ctx), osc.ErrSync)
		case 1:
			r.Must(w.Start(r.Ctx, []int{0}))
			r.hear(0)
			r.Must(w.Complete(r.Ctx))
		case 2:
			src := sequence(1, n)
			r.Must(w.Start(r.Ctx, []int{0}))
			r.Must(w.Put(0, w.at(0, 0), src))
			r.Must(w.Complete(r.Ctx))
			clear(src)
			r.tell(0)
		}
		w.free()
	})
}

func TestOverwritingAfterWaitCannotChangeWhatAGetReceives(t *testing.T) {
	eachWindow(t, 2, func(r *rank) {
		n := 4 * streamedCount[int](r)
		w, got := newWindow[int](r, n), make([]int, n)
		for round, from := range []*proc.Layout{nil, r.layout(proc.Indexed([]int{n / 2, 0}, []int{n / 2, n / 2}))} {
			want := repeated(round+1, n)
			if r.ID == 0 {
				copy(w.mem, want)
				r.Must(w.Post([]int{1}, osc.NoPut))
				r.Must(w.Wait(r.Ctx))
				clear(w.mem)
				continue
			}
			r.Must(w.Start(r.Ctx, []int{0}))
			r.Must(w.GetLayout(0, w.at(0, 0), from, got, nil))
			r.Must(w.Complete(r.Ctx))
			equal(r, "what Get read", got, want)
		}
		w.free()
	})
}

func TestGroupMayBeEmptyOrUnsortedAndItsSliceReused(t *testing.T) {
	eachWindow(t, 3, func(r *rank) {
		w := newWindow[int](r, 1)
		for _, empty := range [][]int{nil, {}, {proc.Null, proc.Null}} {
			r.Must(w.Start(r.Ctx, empty))
			r.Must(w.Post(empty))
			r.Fails(w.Put(r.ID, w.at(r.ID, 0), []int{1}), osc.ErrSync)
			r.Must(w.Wait(r.Ctx))
			r.Must(w.Complete(r.Ctx))
		}
		for _, bad := range [][]int{{0, r.Size}, {1, proc.AnySource}, {1, 2, 1}} {
			r.Fails(w.Post(bad), proc.ErrRank)
			r.Fails(w.Start(r.Ctx, bad), proc.ErrRank)
		}
		for _, open := range []func([]int) error{
			func(group []int) error { return w.Post(group) },
			func(group []int) error { return w.Start(r.Ctx, group) },
		} {
			group := []int{2, proc.Null, 0, 1}
			r.Must(open(group))
			equal(r, "the caller's group", group, []int{2, proc.Null, 0, 1})
			clear(group)
		}
		for target := range r.Size {
			r.Must(w.Accumulate(target, w.at(target, 0), []int{1}, proc.Sum))
		}
		r.Must(w.Complete(r.Ctx))
		r.Must(w.Wait(r.Ctx))
		equal(r, "the window", w.mem, []int{r.Size})
		w.free()
	})
}

func TestNoCheckNeitherSendsNorAwaitsAPost(t *testing.T) {
	eachWindow(t, 2, func(r *rank) {
		w, peer := newWindow[int](r, 1), []int{r.right()}
		r.Must(w.Post(peer, osc.NoCheck, osc.NoStore))
		r.barrier()
		r.Must(w.Start(r.Ctx, peer, osc.NoCheck))
		r.Must(w.Put(r.right(), w.at(r.right(), 0), []int{1}))
		r.Must(w.Complete(r.Ctx))
		r.Must(w.Wait(r.Ctx))
		equal(r, "the window", w.mem, []int{1})

		// A notice left over would let this Start succeed.
		soon, cancel := context.WithTimeout(r.Ctx, time.Millisecond)
		defer cancel()
		r.Fails(w.Start(soon, peer), context.DeadlineExceeded)
		w.free()
	})
}

func TestRankHoldsLocksWhileOthersLockIt(t *testing.T) {
	eachWindow(t, 3, func(r *rank) {
		w := newWindow[int](r, 1)
		r.Must(w.Lock(r.Ctx, osc.Exclusive, r.right()))
		r.barrier()
		r.Must(w.Put(r.right(), w.at(r.right(), 0), []int{r.ID}))
		r.Must(w.Unlock(r.Ctx, r.right()))
		r.barrier()
		equal(r, "the window", w.mem, []int{r.left()})
		w.free()
	})
}

func TestLockOfARankThatIsAwaitedIsRefused(t *testing.T) {
	eachWindow(t, 2, func(r *rank) {
		w := newWindow[int](r, 1)
		if r.ID == 0 {
			r.Must(w.Lock(r.Ctx, osc.Exclusive, 0))
			r.tell(1)
			r.hear(1)
		} else {
			r.hear(0)
			// One goroutine waits for rank 0, which the other releases once refused.
			r.Together(2, func(int) {
				if err := w.Lock(r.Ctx, osc.Shared, 0); err != nil {
					r.Fails(err, osc.ErrSync)
					r.Fails(w.Put(0, w.at(0, 0), []int{1}), osc.ErrSync)
					r.tell(0)
				}
			})
		}
		r.Must(w.Unlock(r.Ctx, 0))
		w.free()
	})
}
