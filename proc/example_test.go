package proc_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/weft/weft/proc"
)

// Every rank passes its number to the next around a ring. Started with
// "weft run -n 4" the program is four ranks; started by itself, as here, one.
func Example() {
	proc.Main(func(ctx context.Context, world *proc.Comm) error {
		rank, size := world.Rank(), world.Size()
		next, previous := (rank+1)%size, (rank+size-1)%size

		token := []int{rank}
		if _, err := proc.Sendrecv(ctx, world, next, 0, token, previous, 0, token); err != nil {
			return err
		}
		fmt.Printf("rank %d of %d got %d\n", rank, size, token[0])
		return nil
	})
	// Output: rank 0 of 1 got 0
}

// Init suits a program that does more than be a rank.
func ExampleInit() {
	ctx := context.Background()
	job, err := proc.Init(ctx, proc.WithJoinTimeout(time.Minute))
	if err != nil {
		log.Fatal(err)
	}
	world := job.World()
	fmt.Println(world.Size(), world.Transport(world.Rank()))

	if err := job.Close(ctx); err != nil {
		log.Fatal(err)
	}
	// Output: 1 self
}

// Ranks in a line exchange their edge cells. Null stands in for the neighbour
// that the first and the last rank lack.
func ExampleWaitAll() {
	proc.Main(func(ctx context.Context, world *proc.Comm) error {
		left, right := world.Rank()-1, world.Rank()+1
		if left < 0 {
			left = proc.Null
		}
		if right == world.Size() {
			right = proc.Null
		}

		cells := []float64{0, 1, 2, 3, 0} // three cells between two halos
		err := proc.WaitAll(ctx,
			proc.Irecv(world, left, 0, cells[:1]),
			proc.Irecv(world, right, 0, cells[4:]),
			proc.Isend(world, left, 0, cells[1:2]),
			proc.Isend(world, right, 0, cells[3:4]),
		)
		fmt.Println(cells)
		return err
	})
	// Output: [0 1 2 3 0]
}

// The receiver need not know a message's length, sender or tag.
func ExampleRecvAlloc() {
	proc.Main(func(ctx context.Context, world *proc.Comm) error {
		type point struct{ X, Y float32 }
		sent := proc.Isend(world, world.Rank(), 7, []point{{1, 2}, {3, 4}})

		points, status, err := proc.RecvAlloc[point](ctx, world, proc.AnySource, proc.AnyTag)
		if err != nil {
			return err
		}
		fmt.Println(points, "with tag", status.Tag)
		return proc.WaitAll(ctx, sent)
	})
	// Output: [{1 2} {3 4}] with tag 7
}

// A request can be one case of a select.
func ExampleRequest_Done() {
	proc.Main(func(ctx context.Context, world *proc.Comm) error {
		req := proc.Irecv(world, world.Rank(), 0, make([]byte, 64))
		select {
		case <-req.Done():
		case <-time.After(time.Millisecond):
			req.Cancel() // does nothing if a message has just matched
		}
		_, err := req.Wait(ctx)
		if errors.Is(err, proc.ErrCanceled) {
			fmt.Println("no message came")
			return nil
		}
		return err
	})
	// Output: no message came
}
