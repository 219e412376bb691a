package bench

import (
	"context"

	"github.com/weft/weft/proc"
)

// pingPong sends a message there and back in each round, which makes two operations.
func pingPong(ctx context.Context, t trial) (Result, error) {
	c, partner, leads := t.comm, t.partner(), t.leads()
	outbox, inbox := newOutbox(t.size, c.Rank()), newBuffer(t.size)
	return t.measurePair(ctx, 2, inbox, func(ctx context.Context, rounds int) error {
		for range rounds {
			if leads {
				if err := proc.Send(ctx, c, partner, tagData, outbox); err != nil {
					return err
				}
			}
			if _, err := proc.Recv(ctx, c, partner, tagData, inbox); err != nil {
				return err
			}
			if !leads {
				if err := proc.Send(ctx, c, partner, tagData, outbox); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

// window is how many messages a stream has under way at once.
const window = 64

// stream sends a window of messages in each round, and an empty one back to
// acknowledge them. The whole window shares one buffer at each end, so that the
// figure is the transport's and not main memory's. Overlapping receives are no
// pattern to copy: they work here because every message holds the same bytes.
func stream(ctx context.Context, t trial) (Result, error) {
	c, partner := t.comm, t.partner()
	requests := make([]*proc.Request, window)
	if t.leads() {
		outbox := newOutbox(t.size, c.Rank())
		return t.measurePair(ctx, window, nil, func(ctx context.Context, rounds int) error {
			for range rounds {
				for i := range requests {
					requests[i] = proc.Isend(c, partner, tagData, outbox)
				}
				if err := proc.WaitAll(ctx, requests...); err != nil {
					return err
				}
				if _, err := proc.Recv[byte](ctx, c, partner, tagAck, nil); err != nil {
					return err
				}
			}
			return nil
		})
	}
	inbox := newBuffer(t.size)
	return t.measurePair(ctx, window, inbox, func(ctx context.Context, rounds int) error {
		for range rounds {
			for i := range requests {
				requests[i] = proc.Irecv(c, partner, tagData, inbox)
			}
			if err := proc.WaitAll(ctx, requests...); err != nil {
				return err
			}
			if err := proc.Send[byte](ctx, c, partner, tagAck, nil); err != nil {
				return err
			}
		}
		return nil
	})
}
