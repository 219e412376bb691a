package osc_test

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/weft/weft/osc"
	"github.com/weft/weft/proc"
)

// onDynamic runs fn on every path, with a dynamic window that has no regions.
func onDynamic(t *testing.T, n int, fn func(r *rank, w *window[int64])) {
	eachWindowAndProcesses(t, n, func(r *rank) {
		if r.kind == dynamic {
			w := newWindow[int64](r, 0)
			fn(r, w)
			w.free()
		}
	})
}

// attachAll attaches regions, and returns their displacements here and on the next rank.
func (w *window[T]) attachAll(regions ...[]T) (own, next []int) {
	r := w.r
	own, next = make([]int, len(regions)), make([]int, len(regions))
	for i, region := range regions {
		var err error
		own[i], err = w.Attach(region)
		r.Must(err)
	}
	r.Must(errorOf(proc.Sendrecv(r.Ctx, r.World, r.left(), 1, own, r.right(), 1, next)))
	return own, next
}

func TestDetachingManyAdjacentRegionsLeavesTheirNeighboursAlone(t *testing.T) {
	const pieces, each = 2000, 3
	onDynamic(t, 2, func(r *rank, w *window[int64]) {
		mem := make([]int64, pieces*each)
		for i := range mem {
			mem[i] = int64(i)
		}
		want := slices.Clone(mem)
		own, next := w.attachAll(slices.Collect(slices.Chunk(mem, each))...)
		order := rand.New(rand.NewPCG(1, 2)).Perm(pieces)
		gone, kept := order[:pieces/2], order[pieces/2:]
		got := slices.Clone(want)
		w.during(byLockAll, func() {
			for k, i := range gone {
				r.Must(w.Detach(own[i]))
				piece := got[each*kept[k]:][:each]
				clear(piece)
				r.Must(w.Get(r.right(), next[kept[k]], piece))
			}
		})
		equal(r, "the regions that stay", got, want)
		w.during(byLockAll, func() {
			for _, i := range gone[:20] {
				r.Fails(w.flushed(sliceAccesses[int64]()[0], r.right(), next[i], []int64{-1}), osc.ErrRange)
			}
			for _, i := range kept[:20] { // the next piece is adjacent, but another region
				r.Fails(w.flushed(sliceAccesses[int64]()[0], r.right(), next[i]+each-1, []int64{-1, -1}), osc.ErrRange)
			}
		})
		equal(r, "the memory", mem, want)
	})
}

func TestAttachRefusesEmptyAndOverlappingRegions(t *testing.T) {
	onDynamic(t, 1, func(r *rank, w *window[int64]) {
		mem := make([]int64, 10)
		own, _ := w.attachAll(mem[3:6])
		for _, bad := range [][]int64{nil, mem[8:8], mem, mem[3:6], mem[4:5], mem[2:4], mem[5:7]} {
			r.Fails(errorOf(w.Attach(bad)), osc.ErrRange)
		}
		for _, unknown := range []int{own[0] + 1, own[0] - 1, -1, math.MaxInt} {
			r.Fails(w.Detach(unknown), osc.ErrRange)
		}
		r.Must(w.Detach(own[0]))
		r.Fails(w.Detach(own[0]), osc.ErrRange)

		again, _ := w.attachAll(mem[3:6])
		w.during(byLocks, func() {
			r.Fails(errorOf(w.FetchAndOp(r.Ctx, 0, own[0], 1, proc.Sum)), osc.ErrRange)
			r.Must(w.Put(0, again[0]+2, []int64{7}))
		})
		equal(r, "the memory", mem, []int64{5: 7, 9: 0})
	})
}

func TestCallThatReportsAStaleAccessStillDoesItsOtherWork(t *testing.T) {
	onDynamic(t, 2, func(r *rank, w *window[int64]) {
		n, target, peer := streamedCount[int64](r), r.right(), []int{r.right()}
		live, stale := make([]int64, 2), make([]int64, n)
		own, next := w.attachAll(live, stale)
		r.Must(w.Detach(own[1]))
		epochs := []struct{ open, end func() error }{
			{func() error { return w.Fence(r.Ctx) }, func() error { return w.Fence(r.Ctx, osc.NoSucceed) }},
			{func() error { return w.Lock(r.Ctx, osc.Exclusive, target) }, func() error { return w.Unlock(r.Ctx, target) }},
			{func() error { return w.LockAll(r.Ctx) }, func() error { return w.UnlockAll(r.Ctx) }},
			{
				func() error { return errors.Join(w.Post(peer), w.Start(r.Ctx, peer)) },
				func() error { defer func() { r.Must(w.Wait(r.Ctx)) }(); return w.Complete(r.Ctx) },
			},
		}
		for i, epoch := range epochs {
			for _, a := range sliceAccesses[int64]() {
				for _, size := range []int{1, n} {
					clear(live)
					r.barrier()
					r.Must(epoch.open())
					r.Must(w.Put(target, next[0], []int64{1}))
					r.Must(a.issue(w, target, next[1], repeated[int64](1, size)))
					r.Must(w.Put(target, next[0]+1, []int64{2}))
					r.gives(fmt.Sprint("epoch ", i, " with ", a.name, " of ", size), epoch.end(), osc.ErrRange)
					r.barrier()
					equal(r, "the live region", live, []int64{1, 2})
				}
			}
			r.Must(epoch.open())
			r.Must(epoch.end()) // each error is reported once
		}
		equal(r, "the detached region", stale, make([]int64, n))
	})
}

func TestDynamicWindowStartsWithNothingToAccess(t *testing.T) {
	onDynamic(t, 2, func(r *rank, w *window[int64]) {
		w.during(byLockAll, func() {
			for _, a := range slices.Concat(requestAccesses[int64](), elementAccesses[int64]()) {
				for _, size := range []int{1, streamedCount[int64](r)} {
					// A write's request may complete before the target has seen it.
					err := errors.Join(a.issue(w, r.right(), 0, make([]int64, size)), w.Flush(r.Ctx, r.right()))
					r.gives(a.name, err, osc.ErrRange)
				}
			}
		})
	})
}

func TestDetachedMemoryIsNotTouchedByTransfersUnderWay(t *testing.T) {
	onDynamic(t, 2, func(r *rank, w *window[int64]) {
		n := 4 * streamedCount[int64](r)
		for _, a := range sliceAccesses[int64]() {
			mem := make([]int64, n)
			own, next := w.attachAll(mem)
			w.during(byLockAll, func() {
				if r.ID == 0 {
					r.hear(1)
					r.Must(w.Detach(own[0]))
					clear(mem)
					return
				}
				buf := repeated[int64](1, n)
				err := w.flushed(a, 0, next[0], buf)
				r.Must(err)
				for r.tell(0); err == nil; {
					err = w.flushed(a, 0, next[0], buf)
				}
				r.gives(a.name, err, osc.ErrRange)
			})
			equal(r, "the detached memory", mem, make([]int64, n))
		}
	})
}
