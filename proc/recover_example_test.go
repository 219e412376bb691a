package proc_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/coll"
)

// The ranks decide together whether a step counts, so none gets ahead of the others.
// If it does not, those that remain do it again.
func ExampleComm_Agree() {
	proc.Main(func(ctx context.Context, comm *proc.Comm) error {
		for step := 1; step <= 2; {
			sum, failure := coll.AllreduceOne(ctx, comm, step, proc.Sum)
			if failure != nil {
				_ = comm.Revoke() // others may be waiting for this rank
			}
			ok, err := comm.Agree(ctx, failure == nil)
			if _, lost := errors.AsType[*proc.PeerError](err); err != nil && !lost {
				return err
			}
			if ok && err == nil {
				fmt.Println("step", step, "gave", sum)
				step++
				continue
			}
			rest, err := comm.Shrink(ctx)
			if err != nil {
				return err
			}
			_ = comm.Free()
			comm = rest
		}
		return nil
	})
	// Output:
	// step 1 gave 1
	// step 2 gave 2
}

// One rank stops a search, wherever the others are waiting.
func ExampleComm_Revoke() {
	proc.Main(func(ctx context.Context, world *proc.Comm) error {
		search, err := world.Dup(ctx)
		if err != nil {
			return err
		}
		work := proc.Irecv(search, proc.AnySource, 0, make([]int, 1))
		if world.Rank() == 0 {
			if err := search.Revoke(); err != nil {
				return err
			}
		}
		_, err = work.Wait(ctx)
		fmt.Println(errors.Is(err, proc.ErrRevoked))
		return search.Free()
	})
	// Output: true
}
