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
	return t.measure(ctx, concurrently(streams, streamWindows))
}

// concurrently returns the workload in each round of which several like ones do so many
// of their own rounds, each in a goroutine.
func concurrently(parts []workload, roundsEach int) workload {
	return workload{
		operations: len(parts) * roundsEach * parts[0].operations,
		run: func(ctx context.Context, rounds int) error {
			ctx, fail := context.WithCancelCause(ctx)
			defer fail(nil)
			var running sync.WaitGroup
			for _, part := range parts {
				running.Go(func() {
					if err := part.run(ctx, rounds*roundsEach); err != nil {
						fail(err)
					}
				})
			}
			running.Wait()
			return context.Cause(ctx)
		},
		spoil: func() {
			for _, part := range parts {
				part.spoil()
			}
		},
		check: func() (err error) {
			for _, part := range parts {
				err = errors.Join(err, part.check())
			}
			return err
		},
	}
}
