package proc_test

import (
	"context"
	"fmt"

	"github.com/weft/weft/proc"
)

// A loop that makes the same transfers in every step describes them once.
func ExampleSendInit() {
	proc.Main(func(ctx context.Context, world *proc.Comm) error {
		rank, size := world.Rank(), world.Size()
		edge, halo := make([]int, 1), make([]int, 1)
		recv, err := proc.RecvInit(world, (rank+size-1)%size, 0, halo)
		if err != nil {
			return err
		}
		send, err := proc.SendInit(world, (rank+1)%size, 0, edge)
		if err != nil {
			return err
		}
		for step := range 3 {
			edge[0] = halo[0] + 10
			if err := proc.StartAll(recv, send); err != nil {
				return err
			}
			if err := proc.WaitAll(ctx, recv, send); err != nil {
				return err
			}
			fmt.Println("step", step, "got", halo[0])
		}
		return nil
	})
	// Output:
	// step 0 got 10
	// step 1 got 20
	// step 2 got 30
}
