package proctest_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/coll"
	"github.com/weft/weft/proc/proctest"
)

func ExampleRun() {
	t := new(exampleT) // in a test, the test's own
	defer t.end()
	proctest.Run(t, 2, func(ctx context.Context, world *proc.Comm) error {
		if world.Rank() == 0 {
			return proc.Send(ctx, world, 1, 0, []int32{42})
		}
		got, _, err := proc.RecvAlloc[int32](ctx, world, 0, 0)
		fmt.Println("rank 1 got", got)
		return err
	})
	// Output: rank 1 got [42]
}

// A recovery loop carries on without a host that drops off the network.
func ExampleCluster_Isolate() {
	t := new(exampleT) // in a test, the test's own
	defer t.end()
	cluster := proctest.NewCluster(t, 2, 1) // ranks 0 and 1 share a host
	cluster.Run(func(ctx context.Context, world *proc.Comm) error {
		if world.Rank() == 2 {
			cluster.Isolate(2)
		}
		for comm := world; ; {
			err := coll.Barrier(ctx, comm)
			if _, lost := errors.AsType[*proc.PeerError](err); !lost {
				if world.Rank() == 0 {
					fmt.Println("carrying on with", comm.Size(), "ranks")
				}
				return err
			}
			if comm, err = comm.Shrink(ctx); errors.Is(err, proc.ErrCanceled) {
				return nil // this is the rank that is cut off
			} else if err != nil {
				return err
			}
		}
	}, proc.WithPeerTimeout(500*time.Millisecond))
	// Output: carrying on with 2 ranks
}

// A message waits out a freeze.
func ExampleCluster_Freeze() {
	t := new(exampleT) // in a test, the test's own
	defer t.end()
	cluster := proctest.NewCluster(t, 1, 1)
	jobs := cluster.Start()
	ctx, sender, receiver := t.Context(), jobs[0].World(), jobs[1].World()

	cluster.Freeze(0, 1)
	if err := proc.Send(ctx, sender, 1, 0, []int32{42}); err != nil {
		t.Fatal(err)
	}
	brief, cancel := context.WithTimeout(ctx, 20*time.Millisecond)
	defer cancel()
	_, _, err := proc.RecvAlloc[int32](brief, receiver, 0, 0)
	fmt.Println("timed out:", errors.Is(err, context.DeadlineExceeded))

	cluster.Heal(0, 1)
	got, _, err := proc.RecvAlloc[int32](ctx, receiver, 0, 0)
	fmt.Println(got, err)
	// Output:
	// timed out: true
	// [42] <nil>
}

// exampleT stands in for a test, which an example does not have.
type exampleT struct {
	testing.TB
	cleanups []func()
}

func (*exampleT) Context() context.Context          { return context.Background() }
func (*exampleT) Helper()                           {}
func (*exampleT) Skipped() bool                     { return false }
func (*exampleT) Error(args ...any)                 { fmt.Println(args...) }
func (*exampleT) Fatal(args ...any)                 { panic(fmt.Sprint(args...)) }
func (*exampleT) Fatalf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }
func (t *exampleT) Cleanup(fn func())               { t.cleanups = append(t.cleanups, fn) }

func (t *exampleT) end() {
	for _, fn := range slices.Backward(t.cleanups) {
		fn()
	}
}
