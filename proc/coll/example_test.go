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

// A pipelined solver sums its residual while it applies the operator, and so
// hides the time of the reduction. The request is made once, and started each step.
func ExampleAllreduceInit() {
	proc.Main(func(ctx context.Context, world *proc.Comm) error {
		residual, norm := []float64{3, 4}, []float64{0} // this rank's rows
		summing, err := coll.AllreduceInit(world, norm, norm, proc.Sum)
		if err != nil {
			return err
		}
		for step := range 3 {
			norm[0] = residual[0]*residual[0] + residual[1]*residual[1]
			if err := summing.Start(); err != nil {
				return err
			}
			for i := range residual { // the work that overlaps, which leaves norm alone
				residual[i] /= 2
			}
			if _, err := summing.Wait(ctx); err != nil {
				return err
			}
			fmt.Println("step", step, "squared norm", norm[0])
		}
		return nil
	})
	// Output:
	// step 0 squared norm 25
	// step 1 squared norm 6.25
	// step 2 squared norm 1.5625
}

// Each rank has some rows of a square matrix, and gets the same rows of its
// transpose. A tile leaves row by row, and is put down column by column.
func ExampleAlltoallLayout() {
	proc.Main(func(ctx context.Context, world *proc.Comm) error {
		const rows = 3
		n := rows * world.Size()
		matrix, transpose := make([]int, rows*n), make([]int, rows*n)
		for i := range matrix {
			matrix[i] = world.Rank()*rows*n + i
		}

		from, to := make([]*proc.Layout, world.Size()), make([]*proc.Layout, world.Size())
		for rank := range world.Size() {
			var offsets, lengths []int
			for i := range rows * rows {
				offsets, lengths = append(offsets, i%rows*n+rank*rows+i/rows), append(lengths, 1)
			}
			var err error
			if from[rank], err = proc.Subarray([]int{rows, n}, []int{rows, rows}, []int{0, rank * rows}); err != nil {
				return err
			}
			if to[rank], err = proc.Indexed(offsets, lengths); err != nil {
				return err
			}
		}
		if err := coll.AlltoallLayout(ctx, world, matrix, from, transpose, to); err != nil {
			return err
		}
		fmt.Println(transpose)
		return nil
	})
	// Output: [0 3 6 1 4 7 2 5 8]
}

// One rank reads the configuration, and all get a copy, strings and slices included.
func ExampleBcastValue() {
	type config struct {
		Mesh  string
		Steps []int
	}
	proc.Main(func(ctx context.Context, world *proc.Comm) error {
		var c config
		if world.Rank() == 0 {
			c = config{"wing.msh", []int{10, 100}}
		}
		if err := coll.BcastValue(ctx, world, 0, &c); err != nil {
			return err
		}
		fmt.Println(c.Mesh, c.Steps)
		return nil
	})
	// Output: wing.msh [10 100]
}
