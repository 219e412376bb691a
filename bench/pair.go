package bench

import (
	"context"
	"fmt"

	"github.com/weft/weft/proc"
)

// partner pairs each rank in the lower half of the job with one in the upper
// half, so that on two hosts every pair crosses the network. The last rank of an
// odd job gets proc.Null.
func (t trial) partner() int {
	switch rank, half := t.comm.Rank(), t.comm.Size()/2; {
	case rank < half:
		return rank + half
	case rank < 2*half:
		return rank - half
	default:
		return proc.Null
	}
}

// leads reports whether this rank is the one of its pair that begins each round.
func (t trial) leads() bool { return t.comm.Rank() < t.comm.Size()/2 }

// measurePair measures rounds that leave the partner's outbox in inbox, which
// is nil on a rank that receives no data. A rank with no partner sits out.
func (t trial) measurePair(ctx context.Context, operations int, inbox []byte, run func(context.Context, int) error) (Result, error) {
	from := t.partner()
	if from == proc.Null {
		inbox, run = nil, func(context.Context, int) error { return nil }
	}
	return t.measure(ctx, workload{
		operations: operations,
		run:        run,
		spoil:      func() { fill(inbox, from+1) },
		check:      func() error { return verify(inbox, from) },
	})
}

// buffer returns t.size bytes that start on a page, as the twin's do: Go gives
// an allocation above 32 KiB pages of its own.
func (t trial) buffer() []byte { return make([]byte, t.size, max(t.size, 64<<10)) }

// outbox returns a buffer that holds this rank's pattern.
func (t trial) outbox() []byte {
	buf := t.buffer()
	fill(buf, t.comm.Rank())
	return buf
}

// pattern returns byte i of what a rank sends. It has no short period, so a
// misplaced fragment shows, and consecutive ranks differ in every byte.
func pattern(i, rank int) byte { return byte(uint32(i)*0x9e3779b1>>24) + byte(rank) }

func fill(buf []byte, rank int) {
	for i := range buf {
		buf[i] = pattern(i, rank)
	}
}

func verify(buf []byte, from int) error {
	for i, got := range buf {
		if want := pattern(i, from); got != want {
			return fmt.Errorf("byte %d from rank %d arrived as %#02x, not %#02x", i, from, got, want)
		}
	}
	return nil
}
