package coll_test

import (
	"context"
	"fmt"

	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/coll"
)

// The ranks share out an integral for π. Started with "weft run -n 4" the
// program is four ranks; started by itself, as here, one.
func Example() {
	proc.Main(func(ctx context.Context, world *proc.Comm) error {
		steps := []int{0}
		if world.Rank() == 0 {
			steps[0] = 1000
		}
		if err := coll.Bcast(ctx, world, 0, steps); err != nil {
			return err
		}

		area, width := []float64{0}, 1/float64(steps[0])
		for i := world.Rank(); i < steps[0]; i += world.Size() {
			x := (float64(i) + 0.5) * width
			area[0] += 4 / (1 + x*x) * width
		}
		if err := coll.Reduce(ctx, world, 0, area, area, proc.Sum); err != nil {
			return err
		}
		if world.Rank() == 0 {
			fmt.Printf("%.5f\n", area[0])
		}
		return nil
	})
	// Output: 3.14159
}

// Every rank learns the largest error, and which rank has it.
func ExampleAllreduce() {
	proc.Main(func(ctx context.Context, world *proc.Comm) error {
		worst := []proc.Loc[float64]{{Value: 0.25, Index: int64(world.Rank())}}
		if err := coll.Allreduce(ctx, world, worst, worst, proc.MaxLoc); err != nil {
			return err
		}
		fmt.Println(worst[0].Value, "at rank", worst[0].Index)
		return nil
	})
	// Output: 0.25 at rank 0
}

// Each rank finds where its records start in a shared file. Exscan leaves the
// offset of rank 0 as it was.
func ExampleExscan() {
	proc.Main(func(ctx context.Context, world *proc.Comm) error {
		length, offset := []int64{512}, []int64{0}
		if err := coll.Exscan(ctx, world, length, offset, proc.Sum); err != nil {
			return err
		}
		fmt.Println("bytes", offset[0], "to", offset[0]+length[0])
		return nil
	})
	// Output: bytes 0 to 512
}

// The root collects a line from every rank without knowing their lengths.
func ExampleGatherv() {
	proc.Main(func(ctx context.Context, world *proc.Comm) error {
		lines, err := coll.Gatherv(ctx, world, 0, fmt.Appendf(nil, "rank %d is ready", world.Rank()))
		if err != nil {
			return err
		}
		for _, line := range lines { // none off the root
			fmt.Printf("%s\n", line)
		}
		return nil
	})
	// Output: rank 0 is ready
}

// The gradient of one layer is summed while the next is computed.
func ExampleIallreduce() {
	proc.Main(func(ctx context.Context, world *proc.Comm) error {
		gradients := make([][]float32, 3)
		var sums []*proc.Request
		for layer := range gradients {
			gradients[layer] = []float32{float32(layer), 0.5}
			sums = append(sums, coll.Iallreduce(world, gradients[layer], gradients[layer], proc.Sum))
		}
		if err := proc.WaitAll(ctx, sums...); err != nil {
			return err
		}
		fmt.Println(gradients)
		return nil
	})
	// Output: [[0 0.5] [1 0.5] [2 0.5]]
}
