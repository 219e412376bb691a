package bench

import (
	"context"
	"errors"

	"github.com/weft/weft/proc"
)

// The tags of the messages that go each way round the ring.
const (
	tagRightward = tagData + iota
	tagLeftward
)

// A ringMember is one rank's place in a ring of all the ranks.
type ringMember struct {
	comm                        *proc.Comm
	left, right                 int
	outbox, fromLeft, fromRight []byte
}

func (t trial) newRingMember() *ringMember {
	rank, size := t.comm.Rank(), t.comm.Size()
	return &ringMember{
		comm: t.comm, left: (rank + size - 1) % size, right: (rank + 1) % size,
		outbox: newOutbox(t.size, rank), fromLeft: newBuffer(t.size), fromRight: newBuffer(t.size),
	}
}

// workload describes rounds that each fill the member's inboxes.
func (m *ringMember) workload(round func(context.Context) error) workload {
	return workload{
		operations: 1,
		run:        repeat(round),
		spoil: func() {
			spoil(m.fromLeft, 0, m.left)
			spoil(m.fromRight, 0, m.right)
		},
		check: func() error { return errors.Join(verify(m.fromLeft, 0, m.left), verify(m.fromRight, 0, m.right)) },
	}
}

func (m *ringMember) exchangeHalo(ctx context.Context) error {
	return proc.WaitAll(ctx,
		proc.Irecv(m.comm, m.left, tagRightward, m.fromLeft),
		proc.Irecv(m.comm, m.right, tagLeftward, m.fromRight),
		proc.Isend(m.comm, m.right, tagRightward, m.outbox),
		proc.Isend(m.comm, m.left, tagLeftward, m.outbox))
}

func halo(ctx context.Context, t trial) (Result, error) {
	m := t.newRingMember()
	return t.measure(ctx, m.workload(m.exchangeHalo))
}

func haloFromAllocated(ctx context.Context, t trial) (Result, error) {
	m := t.newRingMember()
	outbox, err := proc.Alloc[byte](t.comm, t.size)
	if err != nil {
		return Result{}, err
	}
	m.outbox = outbox[:copy(outbox, m.outbox)]
	result, err := t.measure(ctx, m.workload(m.exchangeHalo))
	if err != nil {
		return Result{}, err // a send may still be pending
	}
	return result, proc.Free(t.comm, outbox)
}

// shift passes a message to the right in each round.
func shift(ctx context.Context, t trial) (Result, error) {
	m := t.newRingMember()
	m.fromRight = nil
	return t.measure(ctx, m.workload(func(ctx context.Context) error {
		_, err := proc.Sendrecv(ctx, m.comm, m.right, tagRightward, m.outbox, m.left, tagRightward, m.fromLeft)
		return err
	}))
}
