package bench_test

import (
	"context"
	"fmt"
	"time"

	"github.com/weft/weft/bench"
	"github.com/weft/weft/proc"
)

// Started on two ranks or more, this program measures whatever joins them.
func Example() {
	proc.Main(func(ctx context.Context, world *proc.Comm) error {
		const size = 4096
		for _, b := range bench.All() {
			result, err := b.Measure(ctx, world, size, 100*time.Millisecond)
			if err != nil {
				return err
			}
			if world.Rank() == 0 {
				value, unit := b.Figure(size, result.Median)
				fmt.Printf("%s over %s: %.3g %s\n", b.Name, result.Transport, value, unit)
			}
		}
		return nil
	})
}
