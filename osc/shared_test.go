package osc_test

import (
	"errors"
	"testing"

	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/osc"
	"github.com/weft/weft/proc"
)

func TestSharedPartsLieEndToEndAndAreTheMemoryThatOperationsSee(t *testing.T) {
	test := func(job *testjob.Rank) {
		r := &rank{job, variant{shared, noRank}}
		starts := []int{0, 3, 3, 4} // rank 1 has nothing
		w := newWindow[int16](r, starts[r.ID+1]-starts[r.ID])
		all, err := w.Shared(proc.Null)
		r.Must(err)
		equal(r, "all the parts", all, make([]int16, 4))
		for peer := range r.Size {
			part, err := w.Shared(peer)
			r.Must(err)
			if n := starts[peer+1] - starts[peer]; len(part) != n || cap(part) != n || n > 0 && &part[0] != &all[starts[peer]] {
				r.Fatalf("the part of rank %d has length %d and capacity %d, or is out of place", peer, len(part), cap(part))
			}
		}
		r.Fails(errorOf(w.Shared(r.Size)), proc.ErrRank)

		r.barrier()
		all[r.ID] = int16(r.ID + 1)
		w.Sync()
		r.barrier()
		w.Sync()
		equal(r, "the stores", all[:3], []int16{1, 2, 3})
		got := make([]int16, 3)
		w.during(byFence, func() {
			r.Must(w.Get(0, 0, got))
			r.Must(w.Accumulate(2, 0, []int16{5}, proc.Sum))
		})
		equal(r, "what Get read", got, []int16{1, 2, 3})
		equal(r, "all the parts", all, []int16{1, 2, 3, 15})
		equal(r, "the caller's part", w.mem, all[starts[r.ID]:starts[r.ID+1]])
		w.free()
	}
	c := testjob.Config{Path: testjob.Shm}
	t.Run("processes", func(t *testing.T) { c.Spawn(t, 3, test).Wait() })
	t.Run("goroutines", func(t *testing.T) { c.Run(t, 3, test) })
}

func TestAllocateSharedNeedsRanksThatShareMemory(t *testing.T) {
	testjob.Each(t, func(t *testing.T, c testjob.Config) {
		c.Run(t, 3, func(r *testjob.Rank) {
			var opts []osc.Option
			if c.Path == testjob.Shm && r.ID == 1 {
				opts = append(opts, osc.WithFallback())
			}
			r.Fails(errorOf(osc.AllocateShared[int](r.Ctx, r.World, 1, opts...)), errors.ErrUnsupported)
			host, err := r.World.SplitHost(r.Ctx)
			r.Must(err)
			w, err := osc.AllocateShared[int](r.Ctx, host, 1)
			r.Must(err)
			if all, err := w.Shared(proc.Null); err != nil || len(all) != host.Size() {
				r.Fatalf("%d ranks share %d elements (%v)", host.Size(), len(all), err)
			}
			r.Must(w.Free(r.Ctx))
		})
	})
}

func TestCallsForAnotherKindOfWindowAreUnsupported(t *testing.T) {
	eachWindow(t, 1, func(r *rank) {
		w := newWindow[int](r, 1)
		if r.kind != shared {
			r.Fails(errorOf(w.Shared(0)), errors.ErrUnsupported)
		}
		if r.kind != dynamic {
			r.Fails(errorOf(w.Attach(make([]int, 1))), errors.ErrUnsupported)
			r.Fails(w.Detach(0), errors.ErrUnsupported)
		}
		w.free()
	})
}
