package bench

import (
	"context"
	"errors"

	"github.com/weft/weft/proc"
)

// pingPong sends a message there and back in each round, which makes two operations.
func pingPong(ctx context.Context, t trial) (Result, error) {
	outbox, inbox := newOutbox(t.size, t.comm.Rank()), newBuffer(t.size)
	return t.measurePair(ctx, 2, inbox, t.pingPongRounds(t.comm, t.partner(), tagData, tagData, outbox, inbox))
}

// wildPingPong is pingPong with both wildcards, on a communicator of its own so that
// they do not match the method's messages.
func wildPingPong(ctx context.Context, t trial) (Result, error) {
	c, err := t.comm.Dup(ctx)
	if err != nil {
		return Result{}, err
	}
	outbox, inbox := newOutbox(t.size, c.Rank()), newBuffer(t.size)
	result, err := t.measurePair(ctx, 2, inbox, t.pingPongRounds(c, proc.AnySource, tagData, proc.AnyTag, outbox, inbox))
	return result, errors.Join(err, c.Free())
}

func (t trial) pingPongRounds(c *proc.Comm, source, sendTag, recvTag int, outbox, inbox []byte) func(context.Context, int) error {
	partner, leads := t.partner(), t.leads()
	return func(ctx context.Context, rounds int) error {
		for range rounds {
			if leads {
				if err := proc.Send(ctx, c, partner, sendTag, outbox); err != nil {
					return err
				}
			}
			if _, err := proc.Recv(ctx, c, source, recvTag, inbox); err != nil {
				return err
			}
			if !leads {
				if err := proc.Send(ctx, c, partner, sendTag, outbox); err != nil {
					return err
				}
			}
		}
		return nil
	}
}

// window returns how many messages a stream has under way at once. Above 1 MiB
// there are fewer than 64, or the shortest measurement would take seconds.
func window(size int) int { return min(64, max((64<<20)/max(size, 1), 2)) }

// A streamEnd is one end of a stream. Each of its rounds is a window of messages, and
// an empty one back to acknowledge them.
//
// The whole window shares one buffer at each end, so that the figure is the
// transport's and not main memory's. Overlapping receives are no pattern to copy:
// they work here because every message holds the same bytes.
type streamEnd struct {
	comm          *proc.Comm
	partner, tag  int
	outbox, inbox []byte // one of them is nil
	requests      []*proc.Request
}

func (t trial) newStreamEnd(tag int) *streamEnd {
	l := &streamEnd{comm: t.comm, partner: t.partner(), tag: tag, requests: make([]*proc.Request, window(t.size))}
	if t.leads() {
		l.outbox = newOutbox(t.size, t.comm.Rank())
	} else {
		l.inbox = newBuffer(t.size)
	}
	return l
}

func (l *streamEnd) run(ctx context.Context, rounds int) error {
	round := l.receiveWindow
	if l.outbox != nil {
		round = l.sendWindow
	}
	for range rounds {
		if err := round(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (l *streamEnd) sendWindow(ctx context.Context) error {
	for i := range l.requests {
		l.requests[i] = proc.Isend(l.comm, l.partner, l.tag, l.outbox)
	}
	if err := proc.WaitAll(ctx, l.requests...); err != nil {
		return err
	}
	_, err := proc.Recv[byte](ctx, l.comm, l.partner, l.tag, nil)
	return err
}

func (l *streamEnd) receiveWindow(ctx context.Context) error {
	for i := range l.requests {
		l.requests[i] = proc.Irecv(l.comm, l.partner, l.tag, l.inbox)
	}
	if err := proc.WaitAll(ctx, l.requests...); err != nil {
		return err
	}
	return proc.Send[byte](ctx, l.comm, l.partner, l.tag, nil)
}

func stream(ctx context.Context, t trial) (Result, error) {
	l := t.newStreamEnd(tagData)
	return t.measurePair(ctx, len(l.requests), l.inbox, l.run)
}

// streamBothWays sends a window each way in each round. Each window acknowledges
// the one that went the other way before it.
func streamBothWays(ctx context.Context, t trial) (Result, error) {
	c, partner, n := t.comm, t.partner(), window(t.size)
	outbox, inbox := newOutbox(t.size, c.Rank()), newBuffer(t.size)
	requests := make([]*proc.Request, 2*n)
	return t.measurePair(ctx, len(requests), inbox, func(ctx context.Context, rounds int) error {
		for range rounds {
			for i := range n {
				requests[i] = proc.Irecv(c, partner, tagData, inbox)
			}
			for i := range n {
				requests[n+i] = proc.Isend(c, partner, tagData, outbox)
			}
			if err := proc.WaitAll(ctx, requests...); err != nil {
				return err
			}
		}
		return nil
	})
}
