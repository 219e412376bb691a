package osc_test

import (
	"math"
	"os"
	"slices"
	"testing"
	"unsafe"

	"github.com/weft/weft/internal/test/testenv"
	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/osc"
	"github.com/weft/weft/proc"
)

// creationError makes a window of r's kind, for a test that expects that to fail.
func creationError[T any](r *rank, n int) error {
	switch r.kind {
	case created:
		return errorOf(osc.Create(r.Ctx, r.World, make([]T, n), r.options()...))
	case allocated:
		return errorOf(osc.Allocate[T](r.Ctx, r.World, n, r.options()...))
	case shared:
		return errorOf(osc.AllocateShared[T](r.Ctx, r.World, n, r.options()...))
	}
	return errorOf(osc.CreateDynamic[T](r.Ctx, r.World, r.options()...))
}

// passesRound checks that each rank can put to the next, in a window of its own.
func passesRound(r *rank) {
	w := newWindow[int](r, 1)
	w.during(byFence, func() { r.Must(w.Put(r.right(), w.at(r.right(), 0), []int{r.ID + 1})) })
	equal(r, "the window", w.mem, []int{r.left() + 1})
	w.free()
}

func TestCreationFailsOnAllRanksIfItFailsOnOne(t *testing.T) {
	eachWindow(t, 3, func(r *rank) {
		for name, odd := range map[string]func(*rank, int) error{
			"size 0": creationError[struct{}], "pointers": creationError[*int],
		} {
			r.gives("all ranks with "+name, odd(r, 1), proc.ErrType)
		}
		for i, odd := range []func(*rank, int) error{creationError[struct{}], creationError[*int], creationError[int32]} {
			if r.ID != i {
				odd = creationError[int64]
			}
			r.Fails(odd(r, 1), proc.ErrType)
		}
		if r.kind == allocated || r.kind == shared {
			r.Fails(creationError[int64](r, 1-r.ID), proc.ErrCount)
			r.Fails(creationError[int64](r, math.MaxInt*(r.ID%2)), proc.ErrCount)
		}
		passesRound(r)
	})
}

func TestAllocatedMemoryStartsZeroed(t *testing.T) {
	eachWindow(t, 2, func(r *rank) {
		for range 3 {
			w := newWindow[byte](r, 5000)
			equal(r, "a new window", w.mem, make([]byte, 5000))
			copy(w.mem, repeated[byte](0xff, 5000))
			w.free()
		}
	})
}

func TestAllocateWorksWhereNoMemoryCanBeShared(t *testing.T) {
	dir := testenv.TempDir(t) + "/segments"
	if err := os.Mkdir(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	testjob.Config{Path: testjob.Shm}.Run(t, 2, func(job *testjob.Rank) {
		r := &rank{job, variant{allocated, noRank}}
		passesRound(r) // makes the rings while it still can
		if r.ID == 0 {
			r.Must(os.Rename(dir, dir+".gone"))
		}
		r.barrier()
		passesRound(r)
		if err := errorOf(osc.AllocateShared[int](r.Ctx, r.World, 1)); err == nil {
			r.Fatalf("AllocateShared succeeded with nowhere to put its segment")
		}
	}, proc.WithShmDir(dir))
}

func TestPartsMayDifferInLengthAndAnEmptyOneCanIssue(t *testing.T) {
	eachWindowAndProcesses(t, 3, func(r *rank) {
		w := newWindow[int](r, 3*r.ID)
		for _, style := range epochStyles {
			w.during(style, func() {
				for target := 1; target < r.Size && r.ID == 0; target++ {
					r.Must(w.Put(target, w.at(target, 0), sequence(int(style), 3*target)))
				}
			})
			equal(r, "the window", w.mem, sequence(int(style), 3*r.ID))
		}
		w.free()
	})
}

func TestWindowThatIsEmptyEverywhereTakesOnlyEmptyOperations(t *testing.T) {
	for _, n := range []int{1, 3} {
		eachWindow(t, n, func(r *rank) {
			w := newWindow[int](r, 0)
			for _, style := range epochStyles {
				w.during(style, func() {
					for _, a := range sliceAccesses[int]() {
						r.gives(a.name, a.issue(w, r.right(), 0, nil), nil)
					}
				})
			}
			w.during(byLockAll, func() {
				for _, a := range everyAccess[int]() {
					r.gives(a.name, w.flushed(a, r.right(), 0, []int{1}), osc.ErrRange)
				}
			})
			w.free()
		})
	}
}

func TestOperationMayComeBeforeItsTargetHasReturnedFromCreation(t *testing.T) {
	eachWindow(t, 3, func(r *rank) {
		if r.kind == dynamic {
			return // it has no memory until then
		}
		for round := range 5 {
			w := newWindow[int](r, 1)
			r.Must(w.Lock(r.Ctx, osc.Exclusive, r.right()))
			r.Must(w.Put(r.right(), 0, []int{round + 1}))
			r.Must(w.Unlock(r.Ctx, r.right()))
			r.barrier()
			equal(r, "the window", w.mem, []int{round + 1})
			w.free()
		}
	})
}

func TestWindowsMeetNeitherMessagesNorEachOther(t *testing.T) {
	eachWindow(t, 3, func(r *rank) {
		first, second := newWindow[int](r, 1), newWindow[int](r, 1)
		wildcard := proc.Irecv(r.World, proc.AnySource, proc.AnyTag, make([]int, 1))
		first.during(byStart, func() {
			second.during(byFence, func() {
				r.Must(first.Put(r.right(), first.at(r.right(), 0), []int{1}))
				r.Must(second.Put(r.right(), second.at(r.right(), 0), []int{2}))
			})
		})
		equal(r, "the two windows", slices.Concat(first.mem, second.mem), []int{1, 2})
		first.free()
		second.free()
		if !wildcard.Cancel() {
			r.Fatalf("a receive matched a window's traffic")
		}
		r.barrier() // a rank that left would end the others' receives
	})
}

func TestWindowsMayOverlapInMemory(t *testing.T) {
	eachWindow(t, 2, func(r *rank) {
		whole := newWindow[int](r, 4)
		part, err := osc.Create(r.Ctx, r.World, whole.mem[2:], r.options()...)
		r.Must(err)
		r.Must(part.Fence(r.Ctx))
		r.Must(part.Put(r.right(), 0, []int{7, 8}))
		r.Must(part.Fence(r.Ctx))
		r.Must(part.Free(r.Ctx))
		got := make([]int, 4)
		whole.during(byFence, func() { r.Must(whole.Get(r.right(), whole.at(r.right(), 0), got)) })
		equal(r, "the other window", got, []int{0, 0, 7, 8})
		whole.free()
	})
}

func TestWindowKeepsTheOrderOfItsCommunicatorAndOutlivesIt(t *testing.T) {
	eachWindow(t, 4, func(r *rank) {
		// World ranks 3, 2 and 1 become 0, 1 and 2, and rank 0 is alone.
		c, err := r.World.Split(r.Ctx, min(r.ID, 1), -r.ID)
		r.Must(err)
		me, size := c.Rank(), c.Size()
		w := newWindowOn[int](r, c, size)
		r.Must(c.Free())
		for _, style := range epochStyles {
			w.during(style, func() {
				for target := range size {
					r.Must(w.Put(target, w.at(target, me), []int{100*int(style) + 10*target + me}))
				}
				r.Fails(w.Put(size, 0, []int{1}), proc.ErrRank)
			})
			equal(r, "the window", w.mem, sequence(100*int(style)+10*me, size))
		}
		w.free()
	})
}

func TestViewCountsItsOwnElementsAndSharesEpochsAndFree(t *testing.T) {
	eachWindow(t, 2, func(r *rank) {
		w := newWindow[[4]byte](r, 4)
		view, err := osc.As[[3]byte](w.Window)
		r.Must(err)
		bytes, err := osc.As[byte](w.Window)
		r.Must(err)
		r.Fails(errorOf(osc.As[struct{}](w.Window)), proc.ErrType)
		r.Fails(errorOf(osc.As[string](w.Window)), proc.ErrType)

		target, want := r.right(), [][4]byte{{}, {0, 9}, {}, {}}
		w.fence()
		r.Must(bytes.Put(target, 4*w.at(target, 0)+5, []byte{9}))
		if r.kind != dynamic {
			equal(r, "the views' lengths", []int{len(view.Local()), len(bytes.Local())}, []int{5, 16})
			r.Must(view.Put(target, 4, [][3]byte{{1, 2, 3}}))
			r.Fails(view.Put(target, 5, [][3]byte{{1, 2, 3}}), osc.ErrRange)
			want[3] = [4]byte{1, 2, 3}
		}
		r.Fails(w.LockAll(r.Ctx), osc.ErrSync)
		r.Must(view.Fence(r.Ctx))
		equal(r, "the window", w.mem, want)
		r.Must(view.Free(r.Ctx))
		r.Fails(w.Fence(r.Ctx), proc.ErrClosed)
	})
}

func TestViewNeedsOnlyTheCallersOwnPartToBeAligned(t *testing.T) {
	testjob.Each(t, func(t *testing.T, c testjob.Config) {
		c.Run(t, 2, func(r *testjob.Rank) {
			words := make([]uint64, 3)
			mem := unsafe.Slice((*byte)(unsafe.Pointer(&words[0])), 24)[r.ID:][:16]
			w, err := osc.Create(r.Ctx, r.World, mem)
			r.Must(err)
			view, err := osc.As[uint64](w)
			r.Must(w.Fence(r.Ctx))
			if r.ID == 0 {
				r.Must(err)
				r.Must(view.Accumulate(1, 0, []uint64{math.MaxUint64}, proc.Sum))
				r.Must(errorOf(view.FetchAndOp(r.Ctx, 1, 1, math.MaxUint64, proc.Sum)))
			} else {
				r.Fails(err, proc.ErrType)
			}
			r.Must(w.Fence(r.Ctx))
			r.Must(w.Free(r.Ctx))
			if !slices.Equal(mem, repeated(byte(0xff*r.ID), 16)) {
				r.Fatalf("the window holds %x", mem)
			}
		})
	})
}
