// Thresholds times both algorithms of each collective over a range of sizes, to
// show where one overtakes the other:
//
//	go run ./cmd/weft run -n 8 --transport tcp ./internal/collective/thresholds
//
// Over TCP that compares the algorithms that send messages, and in shared memory those of the board.
// Each figure is the time of the algorithm for bandwidth over that of the one for
// latency, so the threshold belongs where a row falls below 1.
package main

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/weft/weft/internal/pt2pt"
	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/coll"
)

const (
	rounds  = 7
	repeats = 8
)

func main() { proc.Main(measure) }

func measure(ctx context.Context, c *proc.Comm) error {
	sizes := []int{64, 256, 1 << 10, 4 << 10, 16 << 10, 64 << 10, 256 << 10, 1 << 20, 2 << 20}
	p := c.Size()
	a, b := make([]float64, p*slices.Max(sizes)/8), make([]float64, p*slices.Max(sizes)/8)
	say := func(format string, value string) {
		if c.Rank() == 0 {
			fmt.Printf(format, value)
		}
	}
	say("%-24s", "bytes")
	for _, size := range sizes {
		say("%9s", fmt.Sprint(size))
	}
	for _, row := range []struct {
		name string
		run  func(n int) error
	}{
		{"bcast", func(n int) error { return coll.Bcast(ctx, c, 0, a[:n]) }},
		{"reduce", func(n int) error { return coll.Reduce(ctx, c, 0, a[:n], b[:n], proc.Sum) }},
		{"allreduce", func(n int) error { return coll.Allreduce(ctx, c, a[:n], b[:n], proc.Sum) }},
		{"reduce-scatter", func(n int) error { return coll.ReduceScatter(ctx, c, a[:n/p*p], b[:n/p], proc.Sum) }},
		{"scan, for each rank", func(n int) error { return coll.Scan(ctx, c, a[:n*p], b[:n*p], proc.Sum) }},
		{"allgather", func(n int) error { return coll.Allgather(ctx, c, a[:n/p], b[:n/p*p]) }},
		{"gather, one block", func(n int) error { return coll.Gather(ctx, c, 0, a[:n], b[:n*p]) }},
		{"scatter, one block", func(n int) error { return coll.Scatter(ctx, c, 0, a[:n*p], b[:n]) }},
		{"alltoall, one block", func(n int) error { return coll.Alltoall(ctx, c, a[:n*p], b[:n*p]) }},
		{"alltoallv, one part", func(n int) error {
			_, err := coll.Alltoallv(ctx, c, slices.Collect(slices.Chunk(a[:n*p], n)))
			return err
		}},
	} {
		say("\n%-24s", row.name)
		for _, size := range sizes {
			ratio, err := compare(ctx, c, func() error { return row.run(size / 8) })
			if err != nil {
				return err
			}
			say("%9s", fmt.Sprintf("%.2f", ratio))
		}
	}
	say("%s", "\n")
	return nil
}

// compare times the two algorithms in turn, and returns the ratio of their medians.
func compare(ctx context.Context, c *proc.Comm, run func() error) (float64, error) {
	var times [2][]time.Duration
	for round := range 2 * rounds {
		(*pt2pt.Comm)(c).Endpoint().CollectiveBytes = []int{1, math.MaxInt32}[round%2]
		start := time.Now()
		for range repeats {
			if err := run(); err != nil {
				return 0, err
			}
		}
		if err := coll.Barrier(ctx, c); err != nil {
			return 0, err
		}
		times[round%2] = append(times[round%2], time.Since(start))
	}
	slices.Sort(times[0])
	slices.Sort(times[1])
	return float64(times[0][rounds/2]) / float64(times[1][rounds/2]), nil
}
