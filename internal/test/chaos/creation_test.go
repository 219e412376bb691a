package chaos

import (
	"cmp"
	"context"
	"testing"
	"time"

	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/osc"
	"github.com/weft/weft/osc/rdma"
	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/coll"
)

// A lifetime makes an object from a communicator, uses it and frees it.
type lifetime func(ctx context.Context, c *proc.Comm) error

var lifetimes = map[string]lifetime{
	"Dup": func(ctx context.Context, c *proc.Comm) error { return useComm(ctx)(c.Dup(ctx)) },
	"Split": func(ctx context.Context, c *proc.Comm) error {
		return useComm(ctx)(c.Split(ctx, c.Rank()%2, 0))
	},
	"Agree": func(ctx context.Context, c *proc.Comm) error {
		d, err := c.Dup(ctx)
		if err != nil {
			return err
		}
		_, err = d.Agree(ctx, true)
		return cmp.Or(err, d.Free())
	},
	"Open": useDomain,
	"Create": func(ctx context.Context, c *proc.Comm) error {
		return useWindow(ctx)(osc.Create(ctx, c, make([]int64, 1)))
	},
	"Allocate": func(ctx context.Context, c *proc.Comm) error {
		return useWindow(ctx)(osc.Allocate[int64](ctx, c, 1))
	},
	"CreateDynamic": func(ctx context.Context, c *proc.Comm) error {
		return useWindow(ctx)(osc.CreateDynamic[int64](ctx, c))
	},
	"AllocateShared": func(ctx context.Context, c *proc.Comm) error {
		host, err := c.SplitHost(ctx)
		if err != nil {
			return err
		}
		return cmp.Or(useWindow(ctx)(osc.AllocateShared[int64](ctx, host, 1)), host.Free())
	},
}

func useComm(ctx context.Context) func(*proc.Comm, error) error {
	return func(c *proc.Comm, err error) error {
		if err != nil {
			return err
		}
		_, err = coll.AllreduceOne(ctx, c, 1, proc.Sum)
		return cmp.Or(err, c.Free())
	}
}

func useWindow(ctx context.Context) func(*osc.Window[int64], error) error {
	return func(w *osc.Window[int64], err error) error {
		if err != nil {
			return err
		}
		err = w.Fence(ctx)
		if err == nil && len(w.Local()) > 0 {
			err = w.Accumulate(0, 0, []int64{1}, proc.Sum)
		}
		return cmp.Or(err, w.Fence(ctx), w.Free(ctx))
	}
}

func useDomain(ctx context.Context, c *proc.Comm) error {
	d, err := rdma.Open(ctx, c)
	if err != nil {
		return err
	}
	return d.Close(ctx)
}

// Some ranks get the object and wait in it, for others that have gone on to Shrink.
func TestRecoveryLoopSurvivesAKillWhileObjectsAreMade(t *testing.T) {
	for name, live := range lifetimes {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			eachSeed(t, 2, 100, func(t *testing.T, seed uint64) { killDuring(t, live, newDice(seed, name)) })
		})
	}
}

func killDuring(t *testing.T, live lifetime, d dice) {
	const size = 6
	s, victim := newScratch(t), d.IntN(size)
	config := testjob.Config{Path: paths[d.IntN(len(paths))], Shrunk: d.oneIn(2), Timeout: jobTimeout}
	job := config.Spawn(t, size, func(r *testjob.Rank) {
		r.Must(live(r.Ctx, r.World))
		r.Signal("ready", r.ID)
		var err error
		for err == nil {
			err = live(r.Ctx, r.World)
		}
		mustBlame(r, err, victim)
		rest, err := r.World.Shrink(r.Ctx)
		r.Must(err)
		if rest.Size() != size-1 {
			r.Fatalf("%d ranks carry on", rest.Size())
		}
		r.Must(live(r.Ctx, rest))
	}, proc.WithShmDir(s.segments()))
	for rank := range size {
		job.Await("ready", rank)
	}
	time.Sleep(d.within(10 * time.Millisecond))
	job.Kill(victim)
	job.Wait()
	s.holdsNoSegments(t, true)
}
