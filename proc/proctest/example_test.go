package proctest_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/proctest"
)

func ExampleRun() {
	t := new(testing.T) // in a test, the test's own
	proctest.Run(exampleT{t}, 2, func(ctx context.Context, world *proc.Comm) error {
		if world.Rank() == 0 {
			return proc.Send(ctx, world, 1, 0, []int32{42})
		}
		got, _, err := proc.RecvAlloc[int32](ctx, world, 0, 0)
		fmt.Println("rank 1 got", got)
		return err
	})
	// Output: rank 1 got [42]
}

// exampleT stands in for a test, which an example does not have.
type exampleT struct{ testing.TB }

func (exampleT) Context() context.Context { return context.Background() }
func (exampleT) Helper()                  {}
func (exampleT) Cleanup(func())           {}
