package proc_test

import (
	"context"
	"fmt"

	"github.com/weft/weft/proc"
)

// A column of a matrix arrives as a plain slice.
func ExampleStrided() {
	proc.Main(func(ctx context.Context, world *proc.Comm) error {
		matrix := []int32{
			1, 2, 3,
			4, 5, 6,
		}
		column, err := proc.Strided(2, 1, 3)
		if err != nil {
			return err
		}
		got := make([]int32, 2)
		err = proc.WaitAll(ctx,
			proc.Irecv(world, world.Rank(), 0, got),
			proc.IsendLayout(world, world.Rank(), 0, matrix[1:], column),
		)
		fmt.Println(got)
		return err
	})
	// Output: [2 5]
}

// Blocks are sent in the order given.
func ExampleIndexed() {
	proc.Main(func(ctx context.Context, world *proc.Comm) error {
		blocks, err := proc.Indexed([]int{7, 0}, []int{4, 2})
		if err != nil {
			return err
		}
		sent := proc.IsendLayout(world, world.Rank(), 0, []byte("ed and warp"), blocks)
		got, _, err := proc.RecvAlloc[byte](ctx, world, world.Rank(), 0)
		if err != nil {
			return err
		}
		fmt.Println(string(got))
		return proc.WaitAll(ctx, sent)
	})
	// Output: warped
}

// A tile lands inside a grid of 3 rows and 4 columns.
func ExampleSubarray() {
	proc.Main(func(ctx context.Context, world *proc.Comm) error {
		tile, err := proc.Subarray([]int{3, 4}, []int{2, 2}, []int{1, 1})
		if err != nil {
			return err
		}
		grid := make([]float64, 3*4)
		err = proc.WaitAll(ctx,
			proc.IrecvLayout(world, world.Rank(), 0, grid, tile),
			proc.Isend(world, world.Rank(), 0, []float64{1, 2, 3, 4}),
		)
		fmt.Println(grid[:4], grid[4:8], grid[8:])
		return err
	})
	// Output: [0 0 0 0] [0 1 2 0] [0 3 4 0]
}
