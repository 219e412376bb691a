package osc_test

import (
	"errors"
	"testing"
	"time"

	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/osc"
	"github.com/weft/weft/proc"
)

// eachFatalWindow is eachWindow for a test that ends a rank, and so needs a job for
// each variant.
func eachFatalWindow(t *testing.T, n int, fn func(r *rank)) {
	t.Helper()
	for _, c := range []struct {
		path testjob.Path
		variant
	}{
		{testjob.Shm, variant{created, noRank}},
		{testjob.Shm, variant{shared, noRank}},
		{testjob.Mixed, variant{allocated, noRank}},
		{testjob.TCP, variant{dynamic, noRank}},
	} {
		t.Run(string(c.path)+"-"+string(c.kind), func(t *testing.T) {
			testjob.Config{Path: c.path}.Run(t, n, func(job *testjob.Rank) { fn(&rank{job, c.variant}) })
		})
	}
}

// blames checks that err says that the given rank has left, or that it has died.
func blames(r *rank, err error, culprit int, left bool) {
	gone, ok := errors.AsType[*proc.PeerError](err)
	if !ok || gone.Rank != culprit || errors.Is(err, proc.ErrLeft) != left {
		r.Fatalf("got error %v, want a PeerError for rank %d (left: %t)", err, culprit, left)
	}
}

// everyCallOn makes each call that can fail on an ended window, but for Free.
func everyCallOn(w *window[int64]) []error {
	ctx, buf := w.r.Ctx, make([]int64, 1)
	_, fetched := w.FetchAndOp(ctx, 0, 0, 1, proc.Sum)
	_, tested := w.Test()
	_, requested := w.Rget(0, 0, buf).Wait(ctx)
	w.Sync()
	return []error{
		fetched, tested, requested, w.Put(0, 0, buf), w.Get(0, 0, buf), w.Accumulate(0, 0, buf, proc.Sum),
		w.Lock(ctx, osc.Shared, 0), w.Flush(ctx, 0), w.FlushAll(ctx), w.Unlock(ctx, 0), w.LockAll(ctx), w.UnlockAll(ctx),
		w.Post(nil), w.Start(ctx, nil), w.Complete(ctx), w.Wait(ctx), w.Fence(ctx),
	}
}

func TestKilledHoldersLockIsNeverPassedOn(t *testing.T) {
	t.Parallel()
	for _, path := range []testjob.Path{testjob.Shm, testjob.Mixed} {
		t.Run(string(path), func(t *testing.T) {
			t.Parallel()
			p := testjob.Config{Path: path}.Spawn(t, 3, func(job *testjob.Rank) {
				var windows []*window[int64]
				for _, v := range variantsFor(job) {
					windows = append(windows, newWindow[int64](&rank{job, v}, 1))
				}
				r := windows[0].r
				if r.ID == 1 {
					for _, w := range windows {
						r.Must(w.Lock(r.Ctx, osc.Exclusive, 0))
					}
					r.Signal("held")
					<-r.Ctx.Done()
				}
				r.Await("held")
				var grants []<-chan error
				for _, w := range windows {
					grants = append(grants, w.askForLock(r.Ctx, osc.Shared, 0))
				}
				job.Signal("waiting", r.ID)
				for i, w := range windows {
					blames(r, <-grants[i], 1, false)
					for _, err := range append(everyCallOn(w), w.Free(r.Ctx)) {
						blames(r, err, 1, false)
					}
				}
				peer := 2 - r.ID
				r.Must(proc.Send(r.Ctx, r.World, peer, 0, []byte{1}))
				_, err := proc.Recv(r.Ctx, r.World, peer, 0, make([]byte, 1))
				r.Must(err)
			})
			p.Await("waiting", 0)
			p.Await("waiting", 2)
			p.Kill(1)
			p.Wait()
		})
	}
}

func TestDeathFailsEveryCallThatWaits(t *testing.T) {
	eachFatalWindow(t, 3, func(r *rank) {
		fenced, freed, posted := newWindow[int64](r, 1), newWindow[int64](r, 1), newWindow[int64](r, 1)
		r.Meet("made")
		if r.ID == 1 {
			time.Sleep(2 * time.Millisecond) // the others are most often waiting by then
			_ = r.Job.Close(testjob.Ended())
		} else {
			// The survivors wait for each other here, and not for the rank that dies.
			calls := []<-chan error{inBackground(func() error { return posted.Start(r.Ctx, []int{r.ID}) })}
			calls = append(calls, inBackground(func() error { return fenced.Fence(r.Ctx) }), inBackground(func() error { return freed.Free(r.Ctx) }))
			for _, result := range calls {
				blames(r, <-result, 1, false)
			}
		}
		r.Meet("failed")
		_, _, _ = fenced.Free(r.Ctx), freed.Free(r.Ctx), posted.Free(r.Ctx)
	})
}

func TestLeavingInsideAnEpochBreaksTheWindow(t *testing.T) {
	eachFatalWindow(t, 3, func(r *rank) {
		var windows []*window[int64]
		for _, open := range []func(w *window[int64]) error{
			func(w *window[int64]) error { return w.Lock(r.Ctx, osc.Exclusive, 0) },
			func(w *window[int64]) error { return w.LockAll(r.Ctx) },
			func(w *window[int64]) error { return w.Start(r.Ctx, nil) },
			func(w *window[int64]) error { return w.Post([]int{0}) },
			func(w *window[int64]) error { return w.Put(0, w.at(0, 0), []int64{1}) },
		} {
			w := newWindow[int64](r, 1)
			w.fence()
			if r.ID == 1 {
				r.Must(open(w))
			}
			windows = append(windows, w)
		}
		r.Meet("open")
		if r.ID == 1 {
			r.Meet("waiting")
			r.Must(r.Job.Close(r.Ctx))
		} else {
			granted := windows[0].askForLock(r.Ctx, osc.Shared, 0)
			r.Meet("waiting")
			blames(r, <-granted, 1, true)
			for _, w := range windows[1:] {
				blames(r, w.Start(r.Ctx, []int{r.ID}), 1, true) // only the breaking can end it
			}
		}
		r.Meet("failed")
		for _, w := range windows {
			err := w.Free(r.Ctx)
			if r.ID != 1 {
				blames(r, err, 1, true)
			}
		}
	})
}

func TestLeavingBetweenEpochsFailsOnlyWhatNeedsThatRank(t *testing.T) {
	eachFatalWindow(t, 3, func(r *rank) {
		w := newWindow[int64](r, flowingCount(r))
		w.fence()
		if r.ID == 1 {
			w.whileLocked(osc.Exclusive, 0, func() { r.Must(w.Get(0, w.at(0, 0), make([]int64, len(w.mem)))) })
			r.Must(r.Job.Close(r.Ctx))
			r.Must(w.Free(r.Ctx))
			return
		}
		_, err := proc.Recv(r.Ctx, r.World, 1, 0, make([]byte, 1))
		blames(r, err, 1, true)
		blames(r, w.Lock(r.Ctx, osc.Shared, 1), 1, true)
		blames(r, w.LockAll(r.Ctx), 1, true)
		blames(r, w.Start(r.Ctx, []int{1}), 1, true)
		w.whileLocked(osc.Exclusive, 0, func() { addNow(w, 0, 0, 1) })
		r.Signal("served", r.ID)
		r.Await("served", 2-r.ID)
		blames(r, w.Free(r.Ctx), 1, true)
	})
}

func TestWritesToATargetThatLeftAreNeverReportedComplete(t *testing.T) {
	testjob.Config{Path: testjob.TCP}.Run(t, 2, func(job *testjob.Rank) {
		r := &rank{job, variant{created, noRank}}
		locked, started := newWindow[int64](r, 1), newWindow[int64](r, 1)
		if r.ID == 1 {
			r.Must(errors.Join(started.Post([]int{0}), started.Wait(r.Ctx)))
			return
		}
		r.Must(errors.Join(locked.Lock(r.Ctx, osc.Shared, 1), locked.Put(1, 0, []int64{1})))
		r.Must(errors.Join(started.Start(r.Ctx, []int{1}), started.Put(1, 0, []int64{1}), started.Complete(r.Ctx)))
		_, err := proc.Recv(r.Ctx, r.World, 1, 0, make([]byte, 1))
		blames(r, err, 1, true)
		blames(r, started.Free(r.Ctx), 1, true)
		blames(r, locked.Flush(r.Ctx, 1), 1, true)
		blames(r, locked.Flush(r.Ctx, 1), 1, true)
		blames(r, locked.Unlock(r.Ctx, 1), 1, true)
		blames(r, locked.Free(r.Ctx), 1, true)
	})
}

func TestDeathDuringCreationLeavesTheSurvivorsLinked(t *testing.T) {
	for round := range 12 {
		testjob.Config{Path: testjob.TCP}.Run(t, 4, func(r *testjob.Rank) {
			if r.ID == 3 {
				defer time.AfterFunc(time.Duration(round)*150*time.Microsecond, func() { _ = r.Job.Close(testjob.Ended()) }).Stop()
			}
			for err := error(nil); err == nil; {
				var w *osc.Window[int64]
				if w, err = osc.Create[int64](r.Ctx, r.World, nil); err == nil {
					defer w.Free(r.Ctx) //nolint:errcheck // it is broken
				}
			}
			if r.ID != 3 {
				for peer := range 3 {
					r.Must(proc.Send(r.Ctx, r.World, peer, 0, []byte{1}))
				}
				for peer := range 3 {
					_, err := proc.Recv(r.Ctx, r.World, peer, 0, make([]byte, 1))
					r.Must(err)
				}
			}
		})
	}
}
