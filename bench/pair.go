package bench

import (
	"context"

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

func (t trial) measurePair(ctx context.Context, operations int, inbox []byte, run func(context.Context, int) error) (Result, error) {
	return t.measure(ctx, t.pairWorkload(operations, inbox, run))
}

// pairWorkload describes rounds that leave the partner's pattern in inbox, which
// is nil on a rank that receives no data. A rank with no partner sits out.
func (t trial) pairWorkload(operations int, inbox []byte, run func(context.Context, int) error) workload {
	from := t.partner()
	if from == proc.Null {
		inbox, run = nil, func(context.Context, int) error { return nil }
	}
	return workload{
		operations: operations,
		run:        run,
		spoil:      func() { spoil(inbox, 0, from) },
		check:      func() error { return verify(inbox, 0, from) },
	}
}
