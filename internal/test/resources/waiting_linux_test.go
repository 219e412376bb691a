package resources

import (
	"syscall"
	"testing"
	"time"

	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/osc"
	"github.com/weft/weft/proc/coll"
)

func bothTransports(t *testing.T, fn func(t *testing.T, c testjob.Config)) {
	for _, path := range []testjob.Path{testjob.Shm, testjob.TCP} {
		t.Run(string(path), func(t *testing.T) { fn(t, testjob.Config{Path: path, Timeout: 5 * time.Minute}) })
	}
}

func processorTime() time.Duration {
	var u syscall.Rusage
	must(syscall.Getrusage(syscall.RUSAGE_SELF, &u))
	return time.Duration(u.Utime.Nano() + u.Stime.Nano())
}

func TestRanksBlockedInABarrierAFenceAndALockUseNoProcessor(t *testing.T) {
	t.Parallel()
	const wait = 2 * time.Second
	const inBarrier, inFence, inLock = 1, 2, 3
	bothTransports(t, func(t *testing.T, c testjob.Config) {
		t.Parallel()
		c.Spawn(t, 4, func(r *testjob.Rank) {
			// Rank 0 keeps each of the others waiting in a call of its own.
			with := func(rank int) int {
				if r.ID == 0 || r.ID == rank {
					return 0
				}
				return 1
			}
			pair, err := r.World.Split(r.Ctx, with(inBarrier), 0)
			r.Must(err)
			fencers, err := r.World.Split(r.Ctx, with(inFence), 0)
			r.Must(err)
			fenced, err := osc.Allocate[byte](r.Ctx, fencers, 1)
			r.Must(err)
			locked, err := osc.Allocate[byte](r.Ctx, r.World, 1)
			r.Must(err)
			if r.ID == 0 {
				r.Must(locked.Lock(r.Ctx, osc.Exclusive, 0))
			}
			r.Must(coll.Barrier(r.Ctx, r.World))

			start, before := time.Now(), processorTime()
			switch r.ID {
			case 0:
				time.Sleep(wait)
				r.Must(coll.Barrier(r.Ctx, pair))
				r.Must(fenced.Fence(r.Ctx))
				r.Must(locked.Unlock(r.Ctx, 0))
			case inBarrier:
				r.Must(coll.Barrier(r.Ctx, pair))
			case inFence:
				r.Must(fenced.Fence(r.Ctx))
			case inLock:
				r.Must(locked.Lock(r.Ctx, osc.Exclusive, 0))
				r.Must(locked.Unlock(r.Ctx, 0))
			}
			if used, took := processorTime()-before, time.Since(start); used > took/100 {
				r.Fatalf("used a processor for %v of %v", used, took)
			}
			r.Must(coll.Barrier(r.Ctx, r.World))
		}).Wait()
	})
}
