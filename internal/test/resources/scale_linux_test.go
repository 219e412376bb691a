package resources

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/weft/weft/osc"
	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/coll"
	"github.com/weft/weft/proc/proctest"
)

// Each benchmark keeps a queue or a table at one size while it measures, so that a
// search which grows with that size shows as a time which does.

// stride visits every place below a power of ten, in no useful order.
const stride = 7919

func place(i, n int) int { return i % n * stride % n }

// measure runs two ranks at each size. Each prepares, and then takes b.N steps.
func measure(b *testing.B, sizes []int, prepare func(ctx context.Context, world *proc.Comm, n int) (step func(i int) error, err error)) {
	for _, n := range sizes {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			proctest.Run(b, 2, func(ctx context.Context, world *proc.Comm) error {
				step, err := prepare(ctx, world, n)
				err = errors.Join(err, coll.Barrier(ctx, world))
				if world.Rank() == 0 {
					b.ResetTimer()
				}
				before := processorTime()
				for i := 0; i < b.N && err == nil; i++ {
					err = step(i)
				}
				if world.Rank() == 0 {
					b.StopTimer()
					// Unlike the time that has passed, this means something on a busy machine.
					b.ReportMetric(float64(processorTime()-before)/float64(b.N), "cpu-ns/op")
				}
				return errors.Join(err, coll.Barrier(ctx, world))
			})
		})
	}
}

var queueSizes = []int{10_000, 100_000}

func eachSource(b *testing.B, fn func(b *testing.B, source int)) {
	b.Run("named", func(b *testing.B) { fn(b, 0) })
	b.Run("any", func(b *testing.B) { fn(b, proc.AnySource) })
}

// Rank 0 sends to itself, so that the time is the queue's and not a link's.
func BenchmarkPostedReceives(b *testing.B) {
	eachSource(b, func(b *testing.B, source int) {
		measure(b, queueSizes, func(ctx context.Context, world *proc.Comm, n int) (func(int) error, error) {
			if world.Rank() != 0 {
				return func(int) error { return nil }, nil
			}
			posted, in, out := make([]*proc.Request, n), make([]int64, n), []int64{1}
			for tag := range posted {
				posted[tag] = proc.Irecv(world, source, tag, in[tag:tag+1])
			}
			return func(i int) error {
				tag := place(i, n)
				err := errors.Join(proc.Send(ctx, world, 0, tag, out), proc.WaitAll(ctx, posted[tag]))
				posted[tag] = proc.Irecv(world, source, tag, in[tag:tag+1])
				return err
			}, nil
		})
	})
}

func BenchmarkUnexpectedMessages(b *testing.B) {
	eachSource(b, func(b *testing.B, source int) {
		measure(b, queueSizes, func(ctx context.Context, world *proc.Comm, n int) (func(int) error, error) {
			if world.Rank() != 0 {
				return func(int) error { return nil }, nil
			}
			in, out := []int64{0}, []int64{1}
			for tag := range n {
				proc.Isend(world, 0, tag, out)
			}
			return func(i int) error {
				_, err := proc.Recv(ctx, world, source, place(i, n), in)
				proc.Isend(world, 0, place(i, n), out)
				return err
			}, nil
		})
	})
}

func BenchmarkWindows(b *testing.B) {
	type window = *osc.Window[int64]
	run := func(name string, step func(ctx context.Context, world *proc.Comm, w *window) error) {
		b.Run(name, func(b *testing.B) {
			measure(b, []int{100, 1000}, func(ctx context.Context, world *proc.Comm, n int) (_ func(int) error, err error) {
				windows := make([]window, n)
				for i := 0; i < n && err == nil; i++ {
					windows[i], err = osc.Create(ctx, world, []int64{0})
				}
				return func(i int) error { return step(ctx, world, &windows[place(i, n)]) }, err
			})
		})
	}
	one := []int64{1}
	run("lock", func(ctx context.Context, world *proc.Comm, w *window) error {
		peer := 1 - world.Rank()
		return errors.Join((*w).Lock(ctx, osc.Exclusive, peer), (*w).Put(peer, 0, one), (*w).Unlock(ctx, peer))
	})
	run("fence", func(ctx context.Context, world *proc.Comm, w *window) error {
		return errors.Join((*w).Fence(ctx), (*w).Put(1-world.Rank(), 0, one), (*w).Fence(ctx))
	})
	run("create", func(ctx context.Context, world *proc.Comm, w *window) (err error) {
		if err = (*w).Free(ctx); err == nil {
			*w, err = osc.Create(ctx, world, []int64{0})
		}
		return err
	})
}
