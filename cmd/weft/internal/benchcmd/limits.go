package benchcmd

import (
	"bytes"
	"context"
	"time"
)

// limit is what the machine does with no library in the way.
type limit struct {
	Name   string  `json:"name"`
	Figure float64 `json:"figure"`
	Unit   string  `json:"unit"`
}

// measureLimits spends the budget on each limit.
func measureLimits(ctx context.Context, budget time.Duration) ([]limit, error) {
	const size = 1 << 20
	from, to := bytes.Repeat([]byte{1}, size), make([]byte, size)
	// The copy runs many times in a sample, for the sake of a coarse clock.
	const copies = 32
	took, err := medianTime(budget, func() error {
		for range copies {
			copy(to, from)
		}
		return ctx.Err()
	})
	if err != nil {
		return nil, err
	}
	limits, err := measureHandOffs(ctx, budget)
	return append(limits, limit{"copy of 1 MiB on one processor", copies * size / max(took, 1), "GB/s"}), err
}

// medianTime repeats work until the budget is spent, and returns nanoseconds.
func medianTime(budget time.Duration, work func() error) (float64, error) {
	results, err := timeRepeatedly(budget, work)
	if err != nil {
		return 0, err
	}
	return results[0].Median, nil
}
