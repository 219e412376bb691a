package bench

import (
	"context"
	"fmt"
	"math"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/proctest"
)

func TestEveryBenchmarkGivesRankZeroAResult(t *testing.T) {
	for _, transport := range []string{"shm", "tcp"} {
		for _, ranks := range []int{2, 5} {
			t.Run(fmt.Sprintf("%s/%d ranks", transport, ranks), func(t *testing.T) {
				proctest.Run(t, ranks, func(ctx context.Context, world *proc.Comm) error {
					for _, b := range All() {
						if !b.FixedSize {
							b.Sizes = []int{0, 8, 70_001}
						}
						for _, size := range b.Sizes {
							got, err := b.Measure(ctx, world, size, time.Millisecond)
							if err != nil {
								return err
							}
							valid := got == Result{}
							if world.Rank() == 0 {
								// Some systems count processor time in steps longer than this run.
								valid = (got.Mean > 0 || b.unit == percentOfRequestTime) && got.Median <= got.P99 && got.Transport == transport
							}
							if !valid {
								t.Errorf("%s of %d bytes gave rank %d %+v", b.Name, size, world.Rank(), got)
							}
						}
					}
					return nil
				}, proc.WithTransport(transport))
			})
		}
	}
}

func named(name string) Benchmark {
	return All()[slices.IndexFunc(All(), func(b Benchmark) bool { return b.Name == name })]
}

func TestBadArgumentsAreNamed(t *testing.T) {
	for _, c := range []struct {
		benchmark   Benchmark
		ranks, size int
		budget      time.Duration
		want        string
	}{
		{Benchmark{Name: "mine"}, 2, 8, time.Second, `"mine" does not come from All`},
		{All()[0], 1, 8, time.Second, "at least 2 ranks"},
		{All()[0], 2, -1, time.Second, "size -1"},
		{All()[0], 2, 8, 0, "time 0s"},
		{named("alltoall"), 2, math.MaxInt, time.Second, "do not fit"},
		{named("bcast-roots"), 2, math.MaxInt, time.Second, "do not fit"},
		{named("reduce-scatter"), 2, math.MaxInt, time.Second, "do not fit"},
	} {
		proctest.Run(t, c.ranks, func(ctx context.Context, world *proc.Comm) error {
			if _, err := c.benchmark.Measure(ctx, world, c.size, c.budget); err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want an error with %q", err, c.want)
			}
			return nil
		})
	}
}

// idleRounds takes time in proportion to n, as the method expects, and moves no data.
func idleRounds(_ context.Context, n int) error {
	for range n {
		runtime.Gosched()
	}
	return nil
}

func TestAllRanksRunTheSameNumberOfRounds(t *testing.T) {
	rounds := make([]int, 3)
	proctest.Run(t, len(rounds), func(ctx context.Context, world *proc.Comm) error {
		_, err := trial{comm: world, budget: time.Millisecond}.measure(ctx, workload{
			operations: 1,
			run: func(ctx context.Context, n int) error {
				rounds[world.Rank()] += n
				return idleRounds(ctx, n)
			},
			spoil: func() {},
			check: func() error { return nil },
		})
		return err
	})
	if rounds[0] <= minBatches || slices.Min(rounds) != slices.Max(rounds) {
		t.Errorf("the ranks ran %v rounds", rounds)
	}
}

// Rank 1 gets its data in the warm-up's first round and never again, so only a
// check of the timed rounds themselves can notice.
func TestDataThatTheTimedRoundsFailToDeliverGivesNoResult(t *testing.T) {
	jobs := proctest.Start(t, 2)
	checked := make(chan error)
	go func() {
		inbox, delivered := make([]byte, 100), false
		_, err := trial{comm: jobs[1].World(), budget: time.Millisecond}.measurePair(t.Context(), 1, inbox, func(context.Context, int) error {
			if !delivered {
				fill(inbox, 0, 0)
				delivered = true
			}
			return nil
		})
		jobs[1].Close(t.Context())
		checked <- err
	}()
	result, err := trial{comm: jobs[0].World(), budget: time.Millisecond}.measurePair(t.Context(), 1, nil, idleRounds)
	if err == nil {
		t.Errorf("rank 0 got %+v", result)
	}
	if err := <-checked; err == nil || !strings.Contains(err.Error(), "byte 0 from rank 0") {
		t.Errorf("rank 1 got %v, want an error that names the byte", err)
	}
}

func TestSwappedFragmentsFailVerification(t *testing.T) {
	for fragment := 1; fragment <= 1<<20; fragment *= 2 {
		buf := make([]byte, 2*fragment)
		fill(buf, 0, 3)
		if err := verify(buf, 0, 3); err != nil {
			t.Fatal(err)
		}
		if verify(slices.Concat(buf[fragment:], buf[:fragment]), 0, 3) == nil {
			t.Errorf("swapping two fragments of %d bytes went unnoticed", fragment)
		}
	}
}

func TestABlockForAnotherRankFailsVerification(t *testing.T) {
	for size := 1; size <= 1<<20; size *= 2 {
		second := newOutbox(2*size, 3)[size:]
		if err := verify(second, size, 3); err != nil {
			t.Fatal(err)
		}
		if verify(second, 0, 3) == nil {
			t.Errorf("the second block of %d bytes passed for the first", size)
		}
	}
}

func TestSumsThatLackARankFailVerification(t *testing.T) {
	sums := make([]float64, 1)
	for rank := range 3 {
		if verifySums(sums, 0, 3) == nil {
			t.Errorf("the sum over %d ranks passed for that over 3", rank)
		}
		sums[0] += float64(pattern(0, rank))
	}
	if err := verifySums(sums, 0, 3); err != nil {
		t.Error(err)
	}
}

func TestSumsForAnotherRankFailVerification(t *testing.T) {
	second := []float64{float64(pattern(1, 0)) + float64(pattern(1, 1))}
	if err := verifySums(second, 1, 2); err != nil {
		t.Error(err)
	}
	if verifySums(second, 0, 2) == nil {
		t.Error("the second block of sums passed for the first")
	}
}

func TestACollectiveThatDeliversNothingFailsVerification(t *testing.T) {
	proctest.Run(t, 3, func(_ context.Context, world *proc.Comm) error {
		trial := trial{comm: world, size: 8}
		sums := trial.newReduction(1).workload(1, idleRounds)
		sums.spoil()
		if sums.check() == nil {
			t.Error("spoiled sums passed")
		}
		for _, sent := range []addressing{sameForAll, oneForEach} {
			b, err := trial.newBlocks(sent)
			if err != nil {
				return err
			}
			b.spoil()
			for rank, block := range b.from {
				if b.check() == nil {
					t.Errorf("the blocks passed without that of rank %d", rank)
				}
				fill(block, b.offset, rank)
			}
			if err := b.check(); err != nil {
				return err
			}
		}
		return nil
	})
}

func TestASumCheckerNoticesARoundLostOrDoneTwice(t *testing.T) {
	for applied := range int64(5) {
		y := sumChecker{terms: []int64{1, 7}, sums: []int64{3, 7 * applied}, rounds: 3}
		if err := y.check(); (err == nil) != (applied == 3) {
			t.Errorf("%d of 3 rounds in the second sum gave %v", applied, err)
		}
		if err := y.fetched(applied); (err == nil) != (applied == 3) {
			t.Errorf("fetching %d after 3 rounds gave %v", applied, err)
		}
	}
}

func TestOnlyTheTimedPartOfARoundCounts(t *testing.T) {
	proctest.Run(t, 2, func(ctx context.Context, world *proc.Comm) error {
		var timed time.Duration
		got, err := trial{comm: world, budget: time.Millisecond}.measure(ctx, workload{
			operations: 1,
			run: func(ctx context.Context, n int) error {
				timed = time.Duration(n) * 7
				return idleRounds(ctx, n)
			},
			spoil: func() {},
			check: func() error { return nil },
			timed: &timed,
		})
		if world.Rank() == 0 && (got.Median != 7 || got.Mean != 7) {
			t.Errorf("rounds that each count 7 ns gave %+v", got)
		}
		return err
	})
}

func TestPercentilesAreByNearestRank(t *testing.T) {
	for count, want := range map[int]Result{
		1:   {Median: 1, P99: 1, Mean: 1},
		3:   {Median: 2, P99: 3, Mean: 2},
		200: {Median: 100, P99: 198, Mean: 100.5},
	} {
		var batches []float64
		for i := count; i > 0; i-- {
			batches = append(batches, float64(i))
		}
		if got := summarize(batches); got != want {
			t.Errorf("the times 1 to %d gave %+v, want %+v", count, got, want)
		}
	}
}

func TestAWindowOfLargeMessagesHoldsFewer(t *testing.T) {
	for size, want := range map[int]int{0: 64, 1 << 20: 64, 2 << 20: 32, 16 << 20: 4, 1 << 30: 2} {
		if got := window(size); got != want {
			t.Errorf("a window holds %d messages of %d bytes, want %d", got, size, want)
		}
	}
}

func TestFiguresAreInTheUsualUnits(t *testing.T) {
	for name, want := range map[string]struct {
		value float64
		unit  string
	}{"latency": {0.25, "µs"}, "bandwidth": {8, "GB/s"}, "rate": {4, "M/s"}} {
		if value, unit := named(name).Figure(2000, 250); math.Abs(value-want.value) > 1e-9 || unit != want.unit {
			t.Errorf("%s of 2000 bytes in 250 ns is %g %s, want %v", name, value, unit, want)
		}
	}
}

func TestTheMeanCountsTheTimeOfTheSlowestRank(t *testing.T) {
	const slowRound = time.Millisecond
	proctest.Run(t, 2, func(ctx context.Context, world *proc.Comm) error {
		got, err := trial{comm: world, budget: time.Millisecond}.measure(ctx, workload{
			operations: 1,
			run: func(_ context.Context, n int) error {
				compute(time.Duration(n*world.Rank()) * slowRound)
				return nil
			},
			spoil: func() {},
			check: func() error { return nil },
		})
		if world.Rank() == 0 && got.Mean < float64(slowRound) {
			t.Errorf("rounds that take rank 1 %v gave %+v", slowRound, got)
		}
		return err
	})
}
