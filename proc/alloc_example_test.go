package proc_test

import (
	"context"
	"fmt"

	"github.com/weft/weft/proc"
)

// A long message from an allocated slice is copied once on its way to a rank of the same host.
func ExampleAlloc() {
	proc.Main(func(ctx context.Context, world *proc.Comm) error {
		rank, size := world.Rank(), world.Size()
		field, err := proc.Alloc[float64](world, 2<<16)
		if err != nil {
			return err
		}
		edge, halo := field[:1<<16], field[1<<16:]
		edge[0] = 42
		if _, err := proc.Sendrecv(ctx, world, (rank+1)%size, 0, edge, (rank+size-1)%size, 0, halo); err != nil {
			return err
		}
		fmt.Println(halo[0])
		return proc.Free(world, field)
	})
	// Output: 42
}
