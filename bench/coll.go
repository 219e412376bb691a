package bench

import (
	"context"

	"github.com/weft/weft/proc/coll"
)

// Only rank 0 reads the clock, so a round of a collective must keep it from running
// ahead of the others. In most, no rank can finish before all have begun, and
// rounds need nothing between them. A rooted one takes each root in turn, and a
// round is a whole turn: rank 0 then needs data from every rank in every round,
// either as the root that collects it or from each root that hands it out.
//
// An operation may take only 100 ns, so each benchmark has a loop of its own that
// calls the library directly, as its twin does.

// bcast follows each broadcast with a barrier. The root of a broadcast need wait
// for nobody, so without one its clock would show how fast it can fill a
// pipeline, and not how long the data takes to reach the last rank.
func bcast(ctx context.Context, t trial) (Result, error) {
	const root = 0
	c, buf := t.comm, newOutbox(t.size, root)
	return t.measure(ctx, workload{
		operations: 1,
		run: func(ctx context.Context, rounds int) error {
			for range rounds {
				if err := coll.Bcast(ctx, c, root, buf); err != nil {
					return err
				}
				if err := coll.Barrier(ctx, c); err != nil {
					return err
				}
			}
			return nil
		},
		spoil: func() {
			if c.Rank() != root {
				spoil(buf, 0, root)
			}
		},
		check: func() error { return verify(buf, 0, root) },
	})
}

// barrier moves no data, and so has none to verify.
func barrier(ctx context.Context, t trial) (Result, error) {
	c := t.comm
	return t.measure(ctx, workload{
		operations: 1,
		run: func(ctx context.Context, rounds int) error {
			for range rounds {
				if err := coll.Barrier(ctx, c); err != nil {
					return err
				}
			}
			return nil
		},
		spoil: func() {},
		check: func() error { return nil },
	})
}
