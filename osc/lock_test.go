package osc_test

import (
	"context"
	"runtime"
	"slices"
	"testing"

	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/osc"
	"github.com/weft/weft/proc"
)

// eachUnshrunkWindow is eachWindow for a test that the size thresholds do not affect.
func eachUnshrunkWindow(t *testing.T, n int, fn func(r *rank)) {
	t.Helper()
	for _, path := range []testjob.Path{testjob.Shm, testjob.TCP, testjob.Mixed} {
		t.Run(string(path), func(t *testing.T) { testjob.Config{Path: path}.Run(t, n, eachVariant(fn)) })
	}
}

// whileLocked runs fn inside a lock epoch on one target.
func (w *window[T]) whileLocked(kind osc.LockKind, target int, fn func()) {
	w.r.Must(w.Lock(w.r.Ctx, kind, target))
	fn()
	w.r.Must(w.Unlock(w.r.Ctx, target))
}

// readNow returns n elements of a locked target, from element i on.
func (w *window[T]) readNow(target, i, n int) []T {
	got := make([]T, n)
	w.r.Must(w.Get(target, w.at(target, i), got))
	w.r.Must(w.FlushLocal(w.r.Ctx, target))
	return got
}

// addNow adds to an element atomically, and returns its earlier value.
func addNow(w *window[int64], target, i int, n int64) int64 {
	old, err := w.FetchAndOp(w.r.Ctx, target, w.at(target, i), n, proc.Sum)
	w.r.Must(err)
	return old
}

// inBackground starts a call, whose result the channel brings.
func inBackground(call func() error) <-chan error {
	result := make(chan error, 1)
	go func() { result <- call() }()
	return result
}

// askForLock starts a Lock, and returns when its request has been issued. The
// caller holds no other.
func (w *window[T]) askForLock(ctx context.Context, kind osc.LockKind, target int) <-chan error {
	granted := inBackground(func() error { return w.Lock(ctx, kind, target) })
	for w.FlushAll(w.r.Ctx) != nil && len(granted) == 0 { // it is refused until the epoch opens
		runtime.Gosched()
	}
	return granted
}

// A sounder makes round trips that need no help from their target. Frames keep their
// order, so after one the target has handled what the caller sent before.
type sounder struct{ w *window[int64] }

func newSounder(r *rank) sounder {
	s := sounder{newWindow[int64](&rank{r.Rank, variant{created, everyRank}}, 1)}
	for target := range r.Size {
		s.sound(target) // links are made on first use
	}
	r.barrier()
	return s
}

func (s sounder) sound(target int) { s.w.whileLocked(osc.Shared, target, func() {}) }

// With mixed hosts, the three ranks are the owner, a neighbour and a TCP peer.
func TestExclusiveLockLosesNoUpdateFromAnyPath(t *testing.T) {
	const rounds = 20
	eachWindowAndProcesses(t, 3, func(r *rank) {
		w := newWindow[int64](r, 1)
		for range rounds {
			w.whileLocked(osc.Exclusive, 0, func() {
				if r.ID == 0 {
					seen := w.mem[0]
					runtime.Gosched()
					w.mem[0] = seen + 1
					return
				}
				r.Must(w.Put(0, w.at(0, 0), []int64{w.readNow(0, 0, 1)[0] + 1}))
			})
		}
		r.barrier()
		w.whileLocked(osc.Shared, 0, func() { equal(r, "the counter", w.readNow(0, 0, 1), []int64{3 * rounds}) })
		w.free()
	})
}

func TestSharedLocksAreHeldTogetherAndWindowsLockIndependently(t *testing.T) {
	eachUnshrunkWindow(t, 3, func(r *rank) {
		w, other := newWindow[int64](r, 1), newWindow[int64](r, 1)
		other.whileLocked(osc.Exclusive, r.right(), func() {
			if r.ID == 1 {
				r.Must(w.LockAll(r.Ctx))
				r.barrier()
				r.Must(w.UnlockAll(r.Ctx))
			} else {
				w.whileLocked(osc.Shared, 0, r.barrier)
			}
		})
		w.free()
		other.free()
	})
}

func TestWaitersAreGrantedInOrderOfArrival(t *testing.T) {
	// The holder shares, so only the queue keeps the two readers out.
	arrivals := []int{1, 3, 0, 2, 4}
	kinds := []osc.LockKind{osc.Shared, osc.Exclusive, osc.Shared, osc.Shared, osc.Exclusive}
	turns := [][]int64{{0}, {1}, {2, 3}, {2, 3}, {4}}
	eachUnshrunkWindow(t, len(arrivals), func(r *rank) {
		w, s, place := newWindow[int64](r, 1), newSounder(r), slices.Index(arrivals, r.ID)
		var granted <-chan error
		for _, next := range arrivals {
			if next == r.ID {
				granted = w.askForLock(r.Ctx, kinds[place], 0)
				s.sound(0)
			}
			r.barrier()
		}
		r.Must(<-granted)
		if turn := addNow(w, 0, 0, 1); !slices.Contains(turns[place], turn) {
			r.Fatalf("arrival %d had turn %d, want one of %v", place, turn, turns[place])
		}
		for len(turns[place]) > 1 && addNow(w, 0, 0, 0) < 4 { // each reader stays until the other is in
			runtime.Gosched()
		}
		r.Must(w.Unlock(r.Ctx, 0))
		w.free()
		s.w.free()
	})
}

// The readers stop only when the writer has finished, so starving it is a hang.
func TestReadersNeitherStarveAWriterNorSeeHalfItsWork(t *testing.T) {
	const writes = 12
	writer := func(r *rank) int { return (len(r.kind) + len(r.fallback)) % r.Size } // every rank, in some variant
	eachUnshrunkWindow(t, 4, func(r *rank) {
		w := newWindow[int64](r, 2)
		for last := int64(0); last < writes; runtime.Gosched() {
			read := func() {
				last = w.readNow(0, 0, 1)[0]
				runtime.Gosched()
				equal(r, "the second of the pair", w.readNow(0, 1, 1), []int64{last})
			}
			switch writer(r) {
			case r.ID:
				last++
				w.whileLocked(osc.Exclusive, 0, func() {
					r.Must(w.Put(0, w.at(0, 0), []int64{last}))
					r.Must(w.Flush(r.Ctx, 0))
					runtime.Gosched()
					r.Must(w.Put(0, w.at(0, 1), []int64{last}))
				})
			case r.left():
				r.Must(w.LockAll(r.Ctx))
				read()
				r.Must(w.UnlockAll(r.Ctx))
			default:
				w.whileLocked(osc.Shared, 0, read)
			}
		}
		w.free()
	})
}

func TestLockAllDoesNotDeadlockWithSingleLocks(t *testing.T) {
	const rounds = 12
	eachUnshrunkWindow(t, 4, func(r *rank) {
		w := newWindow[int64](r, 1)
		for round := range rounds {
			target := (r.ID + round) % r.Size
			if r.ID%2 == 0 {
				w.whileLocked(osc.Exclusive, target, func() { addNow(w, target, 0, 1) })
				continue
			}
			r.Must(w.LockAll(r.Ctx))
			for target := range r.Size {
				r.Must(w.Accumulate(target, w.at(target, 0), []int64{1}, proc.Sum))
			}
			r.Must(w.UnlockAll(r.Ctx))
		}
		r.barrier()
		w.whileLocked(osc.Shared, r.ID, func() { equal(r, "the counter", w.mem, []int64{2*rounds + 2*rounds/4}) })
		w.free()
	})
}

func TestSeveralLocksAreReleasedInAnyOrder(t *testing.T) {
	eachUnshrunkWindow(t, 3, func(r *rank) {
		w := newWindow[int64](r, 3)
		for target := range r.Size {
			r.Must(w.Lock(r.Ctx, osc.Exclusive, target))
			r.Must(w.Flush(r.Ctx, target))
		}
		for i := range r.Size {
			target := (r.ID + 2*i) % r.Size
			r.Must(w.Put(target, w.at(target, r.ID), []int64{int64(r.ID + 1)}))
			r.Must(w.Unlock(r.Ctx, target))
			r.Fails(w.Flush(r.Ctx, target), osc.ErrSync)
		}
		r.barrier()
		w.whileLocked(osc.Shared, r.ID, func() { equal(r, "the part", w.mem, []int64{1, 2, 3}) })
		w.free()
	})
}

func TestNoCheckLockTakesNothing(t *testing.T) {
	eachUnshrunkWindow(t, 3, func(r *rank) {
		w := newWindow[int64](r, 1)
		r.Must(w.Lock(r.Ctx, osc.Exclusive, 0, osc.NoCheck))
		r.barrier()
		r.Must(w.Unlock(r.Ctx, 0))
		w.whileLocked(osc.Exclusive, 0, func() {})
		w.free()
	})
}
