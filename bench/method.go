package bench

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/weft/weft/proc"
)

// The tags keep the method's own messages apart from those that it times.
const (
	tagControl = iota
	tagData
	tagAck
)

const (
	// A batch is long enough that reading the clock costs under 1% of it, and
	// otherwise short, so that the 99th percentile still shows single delays.
	minBatchTime       = 10 * time.Microsecond
	minBatchClockSteps = 100

	minBatches  = 3 // however long they take
	warmUpShare = 4 // warming up takes this part of the budget
	stretches   = 8 // how often in the budget rank 0 reconsiders the pace
)

// trial is one rank's view of one benchmark at one size.
type trial struct {
	comm   *proc.Comm
	size   int
	budget time.Duration
	window string // the kind, in a one-sided benchmark
}

// workload is one rank's part in a benchmark.
type workload struct {
	operations int // how many of them make a round

	// run does n rounds. How rounds are divided among calls differs between
	// ranks, so a round must not depend on its place in a call.
	run func(ctx context.Context, n int) error

	spoil func()       // overwrites all that a round delivers to this rank
	check func() error // reports whether a round has since delivered it intact

	// If only a part of each round counts, run leaves the time of those parts here.
	timed *time.Duration
}

// repeat returns a workload's run function, given its round.
func repeat(round func(context.Context) error) func(context.Context, int) error {
	return func(ctx context.Context, n int) error {
		for range n {
			if err := round(ctx); err != nil {
				return err
			}
		}
		return nil
	}
}

// measure applies the method to a workload. Only rank 0 reads the clock. It
// announces a stretch of many rounds at a time, so that no control message
// falls between two batches.
func (t trial) measure(ctx context.Context, w workload) (Result, error) {
	var roundTime time.Duration
	var batches []float64
	phases := []func() error{
		func() (err error) { roundTime, err = t.warmUp(ctx, w); return err },
		func() (err error) { batches, err = t.timeBatches(ctx, w, roundTime); return err },
	}
	for _, lead := range phases {
		w.spoil()
		if err := t.phase(ctx, w, lead); err != nil {
			return Result{}, err
		}
		if err := w.check(); err != nil {
			return Result{}, err
		}
	}
	// A rank whose check failed never arrives here, so no result is given for
	// damaged data.
	if _, err := t.announce(ctx, 0); err != nil || t.comm.Rank() != 0 {
		return Result{}, err
	}
	result := summarize(batches)
	result.Transport = t.comm.Transport(t.partner())
	return result, nil
}

// phase runs lead on rank 0, and on the other ranks the rounds that it announces.
func (t trial) phase(ctx context.Context, w workload, lead func() error) error {
	if t.comm.Rank() == 0 {
		if err := lead(); err != nil {
			return err
		}
		_, err := t.announce(ctx, 0)
		return err
	}
	for {
		rounds, err := t.announce(ctx, 0)
		if err != nil || rounds == 0 {
			return err
		}
		if err := w.run(ctx, rounds); err != nil {
			return err
		}
	}
}

// announce waits for all ranks, then gives each the count that rank 0 passed.
func (t trial) announce(ctx context.Context, rounds int) (int, error) {
	count := []int64{int64(rounds)}
	if t.comm.Rank() != 0 {
		_, err := proc.Sendrecv(ctx, t.comm, 0, tagControl, count[:0], 0, tagControl, count)
		return int(count[0]), err
	}
	for rank := 1; rank < t.comm.Size(); rank++ {
		if _, err := proc.Recv(ctx, t.comm, rank, tagControl, count[:0]); err != nil {
			return 0, err
		}
	}
	for rank := 1; rank < t.comm.Size(); rank++ {
		if err := proc.Send(ctx, t.comm, rank, tagControl, count); err != nil {
			return 0, err
		}
	}
	return rounds, nil
}

// warmUp runs ever longer stretches, and returns the time of a round in the
// fastest of them.
func (t trial) warmUp(ctx context.Context, w workload) (time.Duration, error) {
	fastest := time.Duration(math.MaxInt64)
	for rounds, begin := 1, time.Now(); ; rounds *= 2 {
		if _, err := t.announce(ctx, rounds); err != nil {
			return 0, err
		}
		start := time.Now()
		if err := w.run(ctx, rounds); err != nil {
			return 0, err
		}
		// A coarse clock shows no time at all for a short stretch.
		took := time.Since(start)
		if took == 0 {
			continue
		}
		fastest = min(fastest, max(took/time.Duration(rounds), 1))
		if time.Since(begin) >= t.budget/warmUpShare {
			return fastest, nil
		}
	}
}

// timeBatches spends the budget, and returns each batch's nanoseconds per operation.
func (t trial) timeBatches(ctx context.Context, w workload, roundTime time.Duration) ([]float64, error) {
	rounds := int(max(minBatchTime, minBatchClockSteps*clockStep())/roundTime) + 1
	batchTime := time.Duration(rounds) * roundTime
	var batches []float64
	for begin := time.Now(); time.Since(begin) < t.budget || len(batches) < minBatches; {
		count := int(t.budget/stretches/batchTime) + 1
		batches = slices.Grow(batches, count)
		if _, err := t.announce(ctx, count*rounds); err != nil {
			return nil, err
		}
		start := time.Since(begin)
		last := start
		for range count {
			if err := w.run(ctx, rounds); err != nil {
				return nil, err
			}
			now := time.Since(begin)
			took := now - last
			if w.timed != nil {
				took = *w.timed
			}
			batches = append(batches, float64(took)/float64(rounds*w.operations))
			last = now
		}
		batchTime = max((last-start)/time.Duration(count), minBatchTime)
	}
	return batches, nil
}

// clockStep returns the shortest time that the clock can show: the cost of
// reading it or, if that is longer, its resolution.
func clockStep() time.Duration {
	step := time.Duration(math.MaxInt64)
	begin := time.Now()
	for range 16 {
		from := time.Since(begin)
		to := from
		for to == from {
			to = time.Since(begin)
		}
		step = min(step, to-from)
	}
	return step
}

// summarize sorts the batches. Its percentiles are by nearest rank, so each is
// the time of a real batch.
func summarize(batches []float64) Result {
	slices.Sort(batches)
	percentile := func(p int) float64 { return batches[(len(batches)*p+99)/100-1] }
	sum := 0.0
	for _, batch := range batches {
		sum += batch
	}
	return Result{Median: percentile(50), P99: percentile(99), Mean: sum / float64(len(batches))}
}
