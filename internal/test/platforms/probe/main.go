// Probe is the rank of the jobs that package ports runs. It checks what is most
// likely to differ between machines, and prints a line about what it found. It
// imports only public packages, so that it can also stand for a user's program.
//
// With the argument "oversize", rank 0 offers rank 1 more than a 32-bit process
// can hold.
package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"

	"github.com/weft/weft/osc"
	"github.com/weft/weft/osc/rdma"
	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/coll"
)

func main() {
	if slices.Contains(os.Args[1:], "oversize") {
		proc.Main(offerTooMuch)
	} else {
		proc.Main(checkAll)
	}
}

func checkAll(ctx context.Context, world *proc.Comm) error {
	for _, check := range []func(context.Context, *proc.Comm) error{stream, count, addAtEveryOffset} {
		if err := check(ctx, world); err != nil {
			return err
		}
	}
	words, err := wordSizedTypes(ctx, world)
	if err != nil {
		return err
	}
	next, _ := neighbours(world)
	fmt.Printf("rank %d on %s/%s sends by %s, and word-sized types are %s\n", world.Rank(), runtime.GOOS, runtime.GOARCH, world.Transport(next), words)
	return nil
}

func neighbours(world *proc.Comm) (next, previous int) {
	return (world.Rank() + 1) % world.Size(), (world.Rank() + world.Size() - 1) % world.Size()
}

// stream passes messages of odd sizes, short and long, around the ranks. Together
// they are many times the size of a ring.
func stream(ctx context.Context, world *proc.Comm) error {
	next, previous := neighbours(world)
	for round := range 600 {
		want := message(previous, round)
		got := make([]byte, len(want))
		if _, err := proc.Sendrecv(ctx, world, next, round, message(world.Rank(), round), previous, round, got); err != nil {
			return err
		}
		if !bytes.Equal(got, want) {
			return fmt.Errorf("message %d, of %d bytes, arrived damaged", round, len(want))
		}
	}
	return nil
}

// message returns bytes that every machine derives alike.
func message(sender, round int) []byte {
	source := rand.NewChaCha8([32]byte{byte(sender), byte(round), byte(round >> 8)})
	body := make([]byte, source.Uint64()%(1<<(round%19))|1)
	_, _ = source.Read(body) // documented never to fail
	return body
}

// count has every rank add to one 64-bit word, carrying into its upper half.
func count(ctx context.Context, world *proc.Comm) error {
	const additions, step int64 = 200, 1<<31 + 1
	window, err := osc.Allocate[int64](ctx, world, 1)
	if err != nil {
		return err
	}
	if err := window.LockAll(ctx); err != nil {
		return err
	}
	fetched := []int64{0}
	for range additions {
		old, err := window.FetchAndOp(ctx, 0, 0, step, proc.Sum)
		if err != nil {
			return err
		}
		fetched[0] += old
	}
	if err := window.UnlockAll(ctx); err != nil {
		return err
	}
	if err := coll.Allreduce(ctx, world, fetched, fetched, proc.Sum); err != nil {
		return err
	}
	// Each multiple of the step is fetched exactly once.
	if n := additions * int64(world.Size()); fetched[0] != step*n*(n-1)/2 {
		return fmt.Errorf("the values fetched by %d additions sum to %d, not %d", n, fetched[0], step*n*(n-1)/2)
	}
	return window.Free(ctx)
}

// addAtEveryOffset aims an atomic at each byte of a neighbour's word. Most
// processors would kill a process that really made the misaligned ones.
func addAtEveryOffset(ctx context.Context, world *proc.Comm) error {
	domain, err := rdma.Open(ctx, world)
	if err != nil {
		return err
	}
	region, _, err := rdma.Alloc[uint64](domain, 2, rdma.Atomic)
	if err != nil {
		return err
	}
	keys := make([]rdma.Key, world.Size())
	if err := coll.Allgather(ctx, world, []rdma.Key{region.Key()}, keys); err != nil {
		return err
	}
	next, _ := neighbours(world)
	for offset := range int64(9) {
		var want error
		if offset%8 != 0 {
			want = rdma.ErrRange
		}
		if old, err := domain.FetchAdd(ctx, keys[next], offset, 1); old != 0 || !errors.Is(err, want) {
			return fmt.Errorf("an addition at byte %d gave %d and %s", offset, old, fmt.Sprint(err))
		}
	}
	return domain.Close(ctx)
}

// wordSizedTypes says how the job treats types whose layout depends on word size.
func wordSizedTypes(ctx context.Context, world *proc.Comm) (string, error) {
	errs := []error{shift[int](ctx, world), shift[uint](ctx, world), shift[uintptr](ctx, world), shift[proc.Loc[float32]](ctx, world)}
	switch {
	case errors.Join(errs...) == nil:
		return "accepted", nil
	case !slices.ContainsFunc(errs, func(err error) bool { return !errors.Is(err, proc.ErrType) }):
		return "refused", shift[proc.Loc[float64]](ctx, world)
	}
	return "", fmt.Errorf("word-sized types are not treated alike: %v", errs)
}

func shift[T any](ctx context.Context, world *proc.Comm) error {
	next, previous := neighbours(world)
	_, err := proc.Sendrecv(ctx, world, next, 0, make([]T, 1), previous, 0, make([]T, 1))
	return err
}

func offerTooMuch(ctx context.Context, world *proc.Comm) error {
	if world.Rank() == 0 {
		size := int64(1<<32 + 5) // Cut to 32 bits, it would look harmless.
		return proc.Send(ctx, world, 1, 0, make([]byte, size))
	}
	if _, _, err := proc.RecvAlloc[byte](ctx, world, 0, 0); errors.Is(err, proc.ErrCount) {
		fmt.Println(err)
	}
	status, err := proc.Recv(ctx, world, 0, 0, make([]byte, 16))
	fmt.Printf("%d of %d bytes, truncated: %t\n", status.Count, status.Bytes, errors.Is(err, proc.ErrTruncated))
	return nil
}
