// Sort orders random keys that are spread over the ranks, by sample sort.
//
// Afterwards rank 0 holds the lowest keys, rank 1 the next, and so on. No rank
// ever holds them all, not even to check the result.
//
//	weft run -n 4 ./examples/sort -keys 1000000
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"time"

	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/coll"
)

func main() {
	count := flag.Int("keys", 1_000_000, "`number` of keys that each rank starts with")
	flag.Parse()

	proc.Main(func(ctx context.Context, world *proc.Comm) error {
		return run(ctx, world, *count, os.Stdout)
	})
}

// run is what every rank does. Only rank 0 writes to out.
func run(ctx context.Context, world *proc.Comm, count int, out io.Writer) error {
	if count < 0 {
		return fmt.Errorf("-keys %d is negative", count)
	}
	keys := randomKeys(count, world.Rank())

	start := time.Now()
	sorted, err := sampleSort(ctx, world, keys)
	if err != nil {
		return err
	}
	elapsed := time.Since(start)

	if err := check(ctx, world, keys, sorted); err != nil {
		return err
	}
	shares := make([]int64, world.Size())
	err = coll.Gather(ctx, world, 0, []int64{int64(len(sorted))}, shares)
	if err != nil || world.Rank() != 0 {
		return err
	}
	fmt.Fprintf(out, "keys    %d on each of %d ranks\n", count, world.Size())
	fmt.Fprintf(out, "shares  %d to %d after sorting\n", slices.Min(shares), slices.Max(shares))
	fmt.Fprintf(out, "time    %v\n", elapsed.Round(time.Microsecond))
	fmt.Fprintln(out, "check   in order, and the same keys")
	return nil
}

// randomKeys skews its keys towards zero, so that cutting their range into
// equal parts would not share them out evenly.
func randomKeys(count, rank int) []uint64 {
	random := rand.New(rand.NewPCG(1, uint64(rank)))
	keys := make([]uint64, count)
	for i := range keys {
		keys[i] = random.Uint64() >> random.IntN(32)
	}
	return keys
}
