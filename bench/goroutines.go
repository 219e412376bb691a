package bench

import (
	"context"
	"errors"
	"sync"
)

const (
	streamCount = 4
	// streamWindows makes a round so long that starting the goroutines, or the
	// twin's threads, is a small part of it.
	streamWindows = 32
)

// streamConcurrently runs several streams at once on one communicator, each with its
// own goroutine, tag and buffer.
func streamConcurrently(ctx context.Context, t trial) (Result, error) {
	var streams []workload
	for i := range streamCount {
		l := t.newStreamEnd(tagData + i)
		streams = append(streams, t.pairWorkload(len(l.requests), l.inbox, l.run))
	}
	return t.measure(ctx, workload{
		operations: streamCount * streamWindows * window(t.size),
		run: func(ctx context.Context, rounds int) error {
			ctx, fail := context.WithCancelCause(ctx)
			defer fail(nil)
			var running sync.WaitGroup
			for _, l := range streams {
				running.Go(func() {
					if err := l.run(ctx, rounds*streamWindows); err != nil {
						fail(err)
					}
				})
			}
			running.Wait()
			return context.Cause(ctx)
		},
		spoil: func() {
			for _, l := range streams {
				l.spoil()
			}
		},
		check: func() (err error) {
			for _, l := range streams {
				err = errors.Join(err, l.check())
			}
			return err
		},
	})
}
