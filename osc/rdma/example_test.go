package rdma_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/weft/weft/osc/rdma"
	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/coll"
)

// Each rank puts a greeting, and then a flag, into the next one's memory. Started
// with "weft run -n 4" the program is four ranks; started by itself, as here, one.
func Example() {
	proc.Main(func(ctx context.Context, world *proc.Comm) error {
		d, err := rdma.Open(ctx, world)
		if err != nil {
			return err
		}
		const lengthAt, textAt = 0, 8 // in bytes
		inbox, mem, err := rdma.Alloc[byte](d, 64, rdma.Write)
		if err != nil {
			return err
		}
		keys := make([]rdma.Key, world.Size())
		if err := coll.Allgather(ctx, world, []rdma.Key{inbox.Key()}, keys); err != nil {
			return err
		}

		next, text := keys[(world.Rank()+1)%world.Size()], fmt.Appendf(nil, "hello from rank %d", world.Rank())
		err = proc.WaitAll(ctx, rdma.Put(d, next, textAt, text), rdma.Put(d, next, lengthAt, []uint64{uint64(len(text))}))
		if err != nil {
			return err
		}
		length, err := inbox.Wait(ctx, lengthAt, 0)
		if err != nil {
			return err
		}
		fmt.Printf("%s\n", mem[textAt:][:length])
		return d.Close(ctx)
	})
	// Output: hello from rank 0
}

// A key gives the rights that it was made with, until its region is released.
func ExampleRegister() {
	proc.Main(func(ctx context.Context, world *proc.Comm) error {
		d, err := rdma.Open(ctx, world)
		if err != nil {
			return err
		}
		region, err := rdma.Register(d, []float64{1.5, 2.5, 3.5}, rdma.Read)
		if err != nil {
			return err
		}
		// The second element is 8 bytes in.
		key, last := region.Key(), make([]float64, 2)
		if _, err := rdma.Get(d, key, 8, last).Wait(ctx); err != nil {
			return err
		}
		fmt.Println(last)

		_, err = rdma.Put(d, key, 0, last).Wait(ctx)
		fmt.Println("Put is refused:", errors.Is(err, rdma.ErrAccess))
		if err := region.Release(); err != nil {
			return err
		}
		_, err = rdma.Get(d, key, 8, last).Wait(ctx)
		fmt.Println("the key is dead:", errors.Is(err, rdma.ErrKey))
		return d.Close(ctx)
	})
	// Output:
	// [2.5 3.5]
	// Put is refused: true
	// the key is dead: true
}

// The ranks share out tasks by drawing numbers from a counter at rank 0.
func ExampleDomain_FetchAdd() {
	proc.Main(func(ctx context.Context, world *proc.Comm) error {
		d, err := rdma.Open(ctx, world)
		if err != nil {
			return err
		}
		counter := make([]rdma.Key, 1)
		if world.Rank() == 0 {
			region, _, err := rdma.Alloc[uint64](d, 1, rdma.Atomic)
			if err != nil {
				return err
			}
			counter[0] = region.Key()
		}
		if err := coll.Bcast(ctx, world, 0, counter); err != nil {
			return err
		}
		for {
			task, err := d.FetchAdd(ctx, counter[0], 0, 1)
			if err != nil {
				return err
			}
			if task >= 2 {
				return d.Close(ctx)
			}
			fmt.Println("task", task)
		}
	})
	// Output:
	// task 0
	// task 1
}
