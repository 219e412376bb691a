package rma_test

import (
	"context"
	"errors"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weft/weft/internal/pt2pt"
	"github.com/weft/weft/internal/rma"
	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/osc"
	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/coll"
)

func tableOf(r *testjob.Rank) *rma.Table { return rma.Of((*pt2pt.Comm)(r.World).Endpoint().Engine) }

// comeRound makes the next ID for rank 0 the last before they wrap.
func comeRound(r *testjob.Rank) {
	t := tableOf(r)
	t.Engine.Lock()
	defer t.Engine.Unlock()
	t.SetNextID(0, math.MaxUint32)
}

func create(r *testjob.Rank, n int) *osc.Window[int64] {
	w, err := osc.Create(r.Ctx, r.World, make([]int64, n))
	r.Must(err)
	return w
}

// longCount is enough elements to need a flow.
const longCount = 10_000

func TestAWaitingLockTakesNoOtherReplyWhenIDsWrap(t *testing.T) {
	testjob.Each(t, func(t *testing.T, c testjob.Config) {
		c.Run(t, 2, func(r *testjob.Rank) {
			locked, busy := create(r, 1), create(r, longCount)
			if r.ID == 0 {
				r.Must(locked.Lock(r.Ctx, osc.Exclusive, 0))
				r.Signal("held")
				r.Await("wrapped")
				r.Must(locked.Unlock(r.Ctx, 0))
			} else {
				r.Await("held")
				lockAcrossTheWrap(r, locked, busy)
			}
			r.Must(errors.Join(locked.Free(r.Ctx), busy.Free(r.Ctx)))
		})
	})
}

func lockAcrossTheWrap(r *testjob.Rank, locked, busy *osc.Window[int64]) {
	r.Must(busy.Lock(r.Ctx, osc.Shared, 0))
	comeRound(r)
	granted := make(chan error, 1)
	go func() { granted <- locked.Lock(r.Ctx, osc.Exclusive, 0) }()
	for !strings.Contains(r.Job.Report(), "in Lock of rank 0") {
		r.Must(r.Ctx.Err())
		time.Sleep(time.Millisecond)
	}
	want, got := slices.Repeat([]int64{7}, longCount), make([]int64, longCount)
	for _, issue := range []func() error{
		func() error { return busy.Put(0, 0, want[:1]) },
		func() error { return busy.Put(0, 0, want) },
		func() error { return busy.Get(0, 0, got[:1]) },
		func() error { return busy.Get(0, 0, got) },
		func() error { return busy.GetAccumulate(0, 0, nil, got, proc.NoOp) },
	} {
		comeRound(r)
		r.Must(errors.Join(issue(), busy.Flush(r.Ctx, 0)))
		if !strings.Contains(r.Job.Report(), "in Lock of rank 0") || len(granted) > 0 {
			r.Fatalf("the lock is granted while rank 0 holds it")
		}
	}
	if !slices.Equal(got, want) {
		r.Fatalf("what was read is not what was written")
	}
	r.Signal("wrapped")
	r.Must(<-granted)
	r.Must(errors.Join(locked.Unlock(r.Ctx, 0), busy.Unlock(r.Ctx, 0)))
}

// stall keeps a rank from serving between two events.
func stall(r *testjob.Rank, from, until string) {
	e := tableOf(r).Engine
	e.Lock()
	defer e.Unlock()
	r.Signal(from)
	r.Await(until)
}

func briefly(r *testjob.Rank, call func(ctx context.Context) error) {
	ctx, cancel := context.WithTimeout(r.Ctx, 5*time.Millisecond)
	defer cancel()
	r.Fails(call(ctx), context.DeadlineExceeded)
}

func TestTheReplyToAnAtomicThatGaveUpReachesNoLaterRequest(t *testing.T) {
	testjob.Each(t, func(t *testing.T, c testjob.Config) {
		c.Run(t, 2, func(r *testjob.Rank) {
			w := create(r, 2)
			copy(w.Local(), []int64{1, 2})
			r.Must(errors.Join(coll.Barrier(r.Ctx, r.World), w.LockAll(r.Ctx)))
			r.Meet("locked")
			if r.ID == 0 {
				stall(r, "stalled", "issued")
			} else {
				r.Await("stalled")
				for range 2 {
					comeRound(r)
					briefly(r, func(ctx context.Context) error {
						_, err := w.FetchAndOp(ctx, 0, 0, 0, proc.Sum)
						return err
					})
				}
				comeRound(r)
				got := []int64{0}
				read := w.Rget(0, 1, got)
				r.Signal("issued")
				r.Must(proc.WaitAll(r.Ctx, read))
				if got[0] != 2 {
					r.Fatalf("read %d, want 2", got[0])
				}
			}
			r.Must(errors.Join(w.UnlockAll(r.Ctx), w.Free(r.Ctx)))
		})
	})
}

func TestAPutThatIsCutShortLeavesItsIDFreeAtTheTarget(t *testing.T) {
	testjob.Each(t, func(t *testing.T, c testjob.Config) {
		c.Run(t, 2, func(r *testjob.Rank) {
			const count = 4 << 20 // more than any link holds
			w, broken := create(r, longCount), create(r, count)
			r.Must(errors.Join(w.LockAll(r.Ctx), broken.Fence(r.Ctx)))
			r.Meet("locked")
			if r.ID == 0 {
				stall(r, "stalled", "cut")
				r.Await("put")
			} else {
				r.Await("stalled")
				comeRound(r)
				r.Must(broken.Put(0, 0, broken.Local()))
				briefly(r, func(ctx context.Context) error { return broken.Fence(ctx) })
				r.Signal("cut")
				r.Must(errors.Join(w.Get(0, 0, []int64{0}), w.Flush(r.Ctx, 0)))
				comeRound(r)
				r.Must(errors.Join(w.Put(0, 0, make([]int64, longCount)), w.Flush(r.Ctx, 0)))
				r.Signal("put")
			}
			if broken.Free(r.Ctx) == nil {
				r.Fatalf("the window is not broken")
			}
			r.Must(errors.Join(w.UnlockAll(r.Ctx), w.Free(r.Ctx)))
		})
	})
}
