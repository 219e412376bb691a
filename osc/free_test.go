package osc_test

import (
	"errors"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"go.uber.org/goleak"

	"github.com/weft/weft/internal/test/testenv"
	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/osc"
	"github.com/weft/weft/proc"
)

func TestRankInsideFreeServesTheOthers(t *testing.T) {
	eachWindowAndProcesses(t, 3, func(r *rank) {
		n := streamedCount[int](r)
		w := newWindow[int](r, n)
		if r.ID == 0 {
			r.tell(1)
			r.tell(2)
		} else {
			r.hear(0)
			r.Must(w.Lock(r.Ctx, osc.Exclusive, 0))
			r.Must(w.Accumulate(0, w.at(0, 0), repeated(r.ID, n), proc.Sum))
			r.Must(w.Unlock(r.Ctx, 0))
		}
		w.free()
		if r.ID == 0 && (r.kind == created || r.kind == dynamic) {
			equal(r, "the caller's memory after Free", w.mem, repeated(3, n))
		}
	})
}

func TestCallsAfterFreeGiveErrClosed(t *testing.T) {
	eachWindow(t, 2, func(r *rank) {
		w := newWindow[int](r, 1)
		w.fence()
		w.free()
		for target := range r.Size {
			for _, a := range everyAccess[int]() {
				r.gives(a.name, a.issue(w, target, w.at(target, 0), []int{1}), proc.ErrClosed)
			}
		}
		for call, err := range map[string]error{
			"Fence": w.Fence(r.Ctx), "Post": w.Post(nil), "Start": w.Start(r.Ctx, nil), "Complete": w.Complete(r.Ctx),
			"Wait": w.Wait(r.Ctx), "Test": errorOf(w.Test()), "Lock": w.Lock(r.Ctx, osc.Shared, 0), "Unlock": w.Unlock(r.Ctx, 0),
			"LockAll": w.LockAll(r.Ctx), "UnlockAll": w.UnlockAll(r.Ctx), "Flush": w.Flush(r.Ctx, 0), "FlushAll": w.FlushAll(r.Ctx),
			"FlushLocal": w.FlushLocal(r.Ctx, 0), "FlushLocalAll": w.FlushLocalAll(r.Ctx), "Shared": errorOf(w.Shared(0)),
			"Attach": errorOf(w.Attach([]int{1})), "Detach": w.Detach(0), "As": errorOf(osc.As[byte](w.Window)), "Free": w.Free(r.Ctx),
		} {
			r.gives(call, err, proc.ErrClosed)
		}
		w.Sync()
		if w.Local() != nil {
			r.Fatalf("Local is not nil after Free")
		}
	})
}

func TestCallsRacingWithFreeSucceedOrGiveErrClosed(t *testing.T) {
	eachWindow(t, 2, func(r *rank) {
		n, target := streamedCount[int](r), r.right()
		w := newWindow[int](r, n)
		var epochs atomic.Int32
		r.Together(3, func(i int) {
			for buf, err := make([]int, n), error(nil); !errors.Is(err, proc.ErrClosed); runtime.Gosched() {
				switch {
				case i == 0 && epochs.Load() > 0:
					err = w.Free(r.Ctx)
				case i == 1:
					if err = w.Lock(r.Ctx, osc.Shared, target); err == nil {
						r.Must(w.Get(target, w.at(target, 0), buf))
						r.Must(w.Unlock(r.Ctx, target))
						epochs.Add(1)
					}
				case i == 2:
					err = errorOf(w.FetchAndOp(r.Ctx, r.ID, w.at(r.ID, 0), 0, proc.NoOp))
				}
				if !errors.Is(err, osc.ErrSync) && !errors.Is(err, proc.ErrClosed) {
					r.Must(errors.Join(err, r.Ctx.Err()))
				}
			}
		})
	})
}

// holdings names this process's descriptors, and counts the files in dir and its
// mappings of them, where /proc can tell.
func holdings(dir string) (descriptors []string, counts []int) {
	entries, _ := os.ReadDir("/proc/self/fd")
	for _, entry := range entries {
		if target, err := os.Readlink("/proc/self/fd/" + entry.Name()); err == nil {
			descriptors = append(descriptors, entry.Name()+" "+target)
		}
	}
	maps, _ := os.ReadFile("/proc/self/maps")
	files, _ := os.ReadDir(dir)
	return descriptors, []int{strings.Count(string(maps), dir), len(files)}
}

func TestCyclesOfCreationAndFreeLeakNothing(t *testing.T) {
	cycles := 20
	if testjob.Long() {
		cycles = 1000
	}
	// A finalizer must not close what the library forgot.
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	for _, path := range []testjob.Path{testjob.Shm, testjob.TCP} {
		t.Run(string(path), func(t *testing.T) {
			dir, goroutines := testenv.TempDir(t), goleak.IgnoreCurrent()
			testjob.Config{Path: path}.Run(t, 2, eachVariant(func(r *rank) {
				measure := func() (descriptors []string, counts []int) {
					r.barrier()
					if r.ID == 0 {
						descriptors, counts = holdings(dir)
					}
					r.barrier()
					return descriptors, counts
				}
				passesRound(r)
				open, counts := measure()
				for cycle := range cycles {
					w := newWindow[int](r, 1)
					w.during(epochStyles[cycle%len(epochStyles)], func() {
						r.Must(w.Accumulate(r.right(), w.at(r.right(), 0), []int{cycle}, proc.Sum))
					})
					equal(r, "a new window", w.mem, []int{cycle})
					w.free()
				}
				// Descriptors go by name, since a connection left from the joining may close late.
				openNow, countsNow := measure()
				if added := slices.DeleteFunc(openNow, func(d string) bool { return slices.Contains(open, d) }); len(added) > 0 {
					r.Fatalf("the cycles have left these descriptors: %q", added)
				}
				equal(r, "the counts of mappings and files", countsNow, counts)
			}), proc.WithShmDir(dir))
			goleak.VerifyNone(t, goroutines)
		})
	}
}
