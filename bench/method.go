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

	// The first rounds touch and move pages. So the last stretch of warming up has this many,
	// unless it has taken so many times the budget.
	warmUpRounds  = 16
	warmUpBudgets = 4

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
func (t trial) measure(ctx context.Context, w workload) (result Result, err error) {
	var roundTime time.Duration
	phases := []func() error{
		func() (err error) { roundTime, err = t.warmUp(ctx, w); return err },
		func() (err error) { result, err = t.timeBatches(ctx, w, roundTime); return err },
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
	if err := t.phase(ctx, w, func() error { return nil }); err != nil || t.comm.Rank() != 0 {
		return Result{}, err
	}
	result.Transport = t.comm.Transport(t.partner())
	return result, nil
}

// phase runs lead on rank 0, and on the other ranks the rounds that it announces.
func (t trial) phase(ctx context.Context, w workload, lead func() error) error {
	if t.comm.Rank() == 0 {
		if err := t.awaitOthers(ctx); err != nil {
			return err
		}
		if err := lead(); err != nil {
			return err
		}
		return t.announce(ctx, 0)
	}
	for rounds := []int64{0}; ; {
		if _, err := proc.Sendrecv(ctx, t.comm, 0, tagControl, rounds[:0], 0, tagControl, rounds); err != nil || rounds[0] == 0 {
			return err
		}
		if err := w.run(ctx, int(rounds[0])); err != nil {
			return err
		}
	}
}

// awaitOthers returns when every other rank is ready for more rounds.
func (t trial) awaitOthers(ctx context.Context) error {
	for rank := 1; rank < t.comm.Size(); rank++ {
		if _, err := proc.Recv[int64](ctx, t.comm, rank, tagControl, nil); err != nil {
			return err
		}
	}
	return nil
}

// announce tells the other ranks how many rounds to run. None ends the phase.
func (t trial) announce(ctx context.Context, rounds int) error {
	count := []int64{int64(rounds)}
	for rank := 1; rank < t.comm.Size(); rank++ {
		if err := proc.Send(ctx, t.comm, rank, tagControl, count); err != nil {
			return err
		}
	}
	return nil
}

// stretch has every rank run count batches of so many rounds. It appends each batch's nanoseconds
// per operation, and returns the time until the last rank had finished. Among more ranks than
// processors, rank 0 alone may be quick only because the others are kept waiting.
func (t trial) stretch(ctx context.Context, w workload, count, rounds int, batches *[]float64) (time.Duration, error) {
	*batches = slices.Grow(*batches, count)
	begin := time.Now()
	if err := t.announce(ctx, count*rounds); err != nil {
		return 0, err
	}
	last := time.Since(begin)
	for range count {
		if err := w.run(ctx, rounds); err != nil {
			return 0, err
		}
		now := time.Since(begin)
		took := now - last
		if w.timed != nil {
			took = *w.timed
		}
		*batches = append(*batches, float64(took)/float64(rounds*w.operations))
		last = now
	}
	err := t.awaitOthers(ctx)
	return time.Since(begin), err
}

// warmUp runs ever longer stretches, and returns the time of a round in the
// fastest of them.
func (t trial) warmUp(ctx context.Context, w workload) (time.Duration, error) {
	fastest := time.Duration(math.MaxInt64)
	for rounds, begin := 1, time.Now(); ; rounds *= 2 {
		took, err := t.stretch(ctx, w, 1, rounds, new([]float64))
		if err != nil {
			return 0, err
		}
		if took == 0 { // a coarse clock shows no time at all for a short stretch
			continue
		}
		fastest = min(fastest, max(took/time.Duration(rounds), 1))
		if spent := time.Since(begin); spent >= t.budget/warmUpShare && (rounds >= warmUpRounds || spent >= warmUpBudgets*t.budget) {
			return fastest, nil
		}
	}
}

// timeBatches spends the budget.
func (t trial) timeBatches(ctx context.Context, w workload, roundTime time.Duration) (Result, error) {
	rounds := int(max(minBatchTime, minBatchClockSteps*clockStep())/roundTime) + 1
	batchTime := time.Duration(rounds) * roundTime
	var batches []float64
	var total time.Duration
	for total < t.budget || len(batches) < minBatches {
		count := int(t.budget/stretches/batchTime) + 1
		took, err := t.stretch(ctx, w, count, rounds, &batches)
		if err != nil {
			return Result{}, err
		}
		total, batchTime = total+took, max(took/time.Duration(count), minBatchTime)
	}
	result := summarize(batches)
	if w.timed == nil {
		result.Mean = float64(total) / (float64(len(batches)) * float64(rounds*w.operations))
	}
	return result, nil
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
