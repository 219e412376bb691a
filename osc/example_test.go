package osc_test

import (
	"context"
	"fmt"

	"github.com/weft/weft/osc"
	"github.com/weft/weft/proc"
)

// Every rank puts its number into the window of the next around a ring. Started with
// "weft run -n 4" the program is four ranks; started by itself, as here, one.
func Example() {
	proc.Main(func(ctx context.Context, world *proc.Comm) error {
		inbox := []int{-1}
		w, err := osc.Create(ctx, world, inbox)
		if err != nil {
			return err
		}
		if err := w.Fence(ctx); err != nil {
			return err
		}
		next := (world.Rank() + 1) % world.Size()
		if err := w.Put(next, 0, []int{world.Rank()}); err != nil {
			return err
		}
		if err := w.Fence(ctx); err != nil {
			return err
		}
		fmt.Printf("rank %d got %d\n", world.Rank(), inbox[0])
		return w.Free(ctx)
	})
	// Output: rank 0 got 0
}

// The ranks share out tasks by drawing tickets from a counter on rank 0, which
// takes no part in that.
func ExampleWindow_FetchAndOp() {
	proc.Main(func(ctx context.Context, world *proc.Comm) error {
		w, err := osc.Allocate[int64](ctx, world, 1)
		if err != nil {
			return err
		}
		if err := w.LockAll(ctx); err != nil {
			return err
		}
		for {
			task, err := w.FetchAndOp(ctx, 0, 0, 1, proc.Sum)
			if err != nil {
				return err
			}
			if task >= 3 {
				break
			}
			fmt.Println("task", task)
		}
		if err := w.UnlockAll(ctx); err != nil {
			return err
		}
		return w.Free(ctx)
	})
	// Output:
	// task 0
	// task 1
	// task 2
}

// An exclusive lock makes a read, a change and a write into one step.
func ExampleWindow_Lock() {
	proc.Main(func(ctx context.Context, world *proc.Comm) error {
		pair := []int{1, 1}
		w, err := osc.Create(ctx, world, pair)
		if err != nil {
			return err
		}
		if err := w.Lock(ctx, osc.Exclusive, 0); err != nil {
			return err
		}
		was := make([]int, 2)
		if _, err := w.Rget(0, 0, was).Wait(ctx); err != nil {
			return err
		}
		if err := w.Put(0, 0, []int{was[1], was[0] + was[1]}); err != nil {
			return err
		}
		if err := w.Unlock(ctx, 0); err != nil {
			return err
		}
		if err := w.Free(ctx); err != nil {
			return err
		}
		fmt.Println(pair)
		return nil
	})
	// Output: [1 2]
}

// Each rank fills the first column of the next rank's grid from the last column of
// its own, and synchronizes with its two neighbours only.
func ExampleWindow_Start() {
	proc.Main(func(ctx context.Context, world *proc.Comm) error {
		const rows, columns = 2, 3
		grid := []int{0, 1, 2, 0, 3, 4}
		column, err := proc.Strided(rows, 1, columns)
		if err != nil {
			return err
		}
		w, err := osc.Create(ctx, world, grid)
		if err != nil {
			return err
		}
		rank, size := world.Rank(), world.Size()
		next, previous := (rank+1)%size, (rank+size-1)%size
		if err := w.Post([]int{previous}); err != nil {
			return err
		}
		if err := w.Start(ctx, []int{next}); err != nil {
			return err
		}
		if err := w.PutLayout(next, 0, column, grid[columns-1:], column); err != nil {
			return err
		}
		if err := w.Complete(ctx); err != nil {
			return err
		}
		if err := w.Wait(ctx); err != nil {
			return err
		}
		fmt.Println(grid[:columns], grid[columns:])
		return w.Free(ctx)
	})
	// Output: [2 1 2] [4 3 4]
}

// The ranks of a host keep one copy of a table, which the first of them fills.
func ExampleAllocateShared() {
	proc.Main(func(ctx context.Context, world *proc.Comm) error {
		host, err := world.SplitHost(ctx)
		if err != nil {
			return err
		}
		n := 0
		if host.Rank() == 0 {
			n = 5
		}
		w, err := osc.AllocateShared[int](ctx, host, n)
		if err != nil {
			return err
		}
		for i, own := 0, w.Local(); i < len(own); i++ {
			own[i] = i * i
		}
		if err := w.Fence(ctx); err != nil {
			return err
		}
		squares, err := w.Shared(0)
		if err != nil {
			return err
		}
		fmt.Println(squares)
		return w.Free(ctx)
	})
	// Output: [0 1 4 9 16]
}

// Each rank attaches memory, and tells the rank before it where to write.
func ExampleWindow_Attach() {
	proc.Main(func(ctx context.Context, world *proc.Comm) error {
		w, err := osc.CreateDynamic[byte](ctx, world)
		if err != nil {
			return err
		}
		note := make([]byte, 5)
		own, err := w.Attach(note)
		if err != nil {
			return err
		}
		rank, size := world.Rank(), world.Size()
		next, previous := (rank+1)%size, (rank+size-1)%size
		disp := []int{own}
		if _, err := proc.Sendrecv(ctx, world, previous, 0, disp, next, 0, disp); err != nil {
			return err
		}
		if err := w.Fence(ctx); err != nil {
			return err
		}
		if err := w.Put(next, disp[0], []byte("hello")); err != nil {
			return err
		}
		if err := w.Fence(ctx); err != nil {
			return err
		}
		fmt.Printf("%s\n", note)
		return w.Free(ctx)
	})
	// Output: hello
}
