package osc_test

import (
	"runtime"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/osc"
	"github.com/weft/weft/proc"
)

// The target carries on until the origin has finished, so needing its help is a hang.
func TestEpochsFinishWithNoHelpFromTheTarget(t *testing.T) {
	for _, path := range []testjob.Path{testjob.Shm, testjob.TCP} {
		t.Run(string(path), func(t *testing.T) {
			t.Parallel()
			testjob.Config{Path: path}.Spawn(t, 2, func(job *testjob.Rank) {
				runtime.GOMAXPROCS(1)
				(&rank{job, variant{created, noRank}}).run(accessAnOccupiedTarget)
				(&rank{job, variant{allocated, noRank}}).run(accessAnOccupiedTarget)
			}).Wait()
		})
	}
}

func accessAnOccupiedTarget(r *rank) {
	n := flowingCount(r)
	w, other := newWindow[int64](r, n), newWindow[int64](r, 1)
	ones := slices.Repeat([]int64{1}, n)
	r.Must(other.LockAll(r.Ctx))
	for round, occupation := range []func(){
		nil,       // it sleeps
		func() {}, // it computes
		func() { addNow(other, 0, 0, 0) },
	} {
		r.Meet("start", round)
		if r.ID == 1 {
			w.whileLocked(osc.Exclusive, 0, func() {
				equal(r, "the part", w.readNow(0, 0, n), slices.Repeat([]int64{int64(round)}, n))
				r.Must(w.Accumulate(0, w.at(0, 1), ones[1:], proc.Sum))
				addNow(w, 0, 0, 1)
			})
			r.Signal("finished", round)
			continue
		}
		var finished atomic.Bool
		go func() {
			defer finished.Store(true)
			r.Await("finished", round)
		}()
		for occupation != nil && !finished.Load() {
			occupation()
		}
		r.Await("finished", round)
	}
	r.Must(other.UnlockAll(r.Ctx))
	w.free()
	other.free()
}

func TestLockPassesBetweenOriginsWhileTheTargetSleeps(t *testing.T) {
	const rounds = 5
	eachUnshrunkWindow(t, 3, func(r *rank) {
		w := newWindow[int64](r, 1)
		for round := 0; round < rounds && r.ID != 0; round++ {
			w.whileLocked(osc.Exclusive, 0, func() {
				runtime.Gosched()
				r.Must(w.Put(0, w.at(0, 0), []int64{w.readNow(0, 0, 1)[0] + 1}))
			})
		}
		r.Meet("finished")
		w.whileLocked(osc.Shared, 0, func() { equal(r, "the counter", w.readNow(0, 0, 1), []int64{2 * rounds}) })
		w.free()
	})
}
