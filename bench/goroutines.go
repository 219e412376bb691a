package bench

import (
	"context"
	"errors"
	"sync"
)

const (
	laneCount = 4
	// laneWindows makes a round so long that starting the goroutines, or the
	// twin's threads, is a small part of it.
	laneWindows = 32
)

// streamInLanes runs several streams at once on one communicator, each with its
// own goroutine, tag and buffer.
func streamInLanes(ctx context.Context, t trial) (Result, error) {
	var lanes []workload
	for i := range laneCount {
		l := t.newLane(tagData + i)
		lanes = append(lanes, t.pairWorkload(len(l.requests), l.inbox, l.run))
	}
	return t.measure(ctx, workload{
		operations: laneCount * laneWindows * window(t.size),
		run: func(ctx context.Context, rounds int) error {
			ctx, fail := context.WithCancelCause(ctx)
			defer fail(nil)
			var running sync.WaitGroup
			for _, l := range lanes {
				running.Go(func() {
					if err := l.run(ctx, rounds*laneWindows); err != nil {
						fail(err)
					}
				})
			}
			running.Wait()
			return context.Cause(ctx)
		},
		spoil: func() {
			for _, l := range lanes {
				l.spoil()
			}
		},
		check: func() (err error) {
			for _, l := range lanes {
				err = errors.Join(err, l.check())
			}
			return err
		},
	})
}
