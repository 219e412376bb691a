package proc_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/coll"
)

func shrinkOf(r *testjob.Rank, c *proc.Comm) *proc.Comm {
	d, err := c.Shrink(r.Ctx)
	r.Must(err)
	return d
}

func allBut(r *testjob.Rank, gone ...int) []int {
	return worldRanks(r, func(rank int) bool { return !slices.Contains(gone, rank) })
}

func TestShrinkWithNobodyGoneGivesTheSameRanksApart(t *testing.T) {
	derivedJobs(t, []int{1, 2, 9}, func(r *testjob.Rank) {
		first, second := shrinkOf(r, r.World), shrinkOf(r, r.World)
		comms := []*proc.Comm{r.World, first, second, shrinkOf(r, first)}
		for _, c := range comms {
			hasMembers(r, c, allBut(r))
			r.Must(coll.Barrier(r.Ctx, c))
		}
		keptApart(r, comms)
	})
}

func TestShrinkDropsADepartedRankAndKeepsTheOrder(t *testing.T) {
	eachDeparture(t, func(t *testing.T, depart func(end), _ func(end, error)) {
		derivedJobs(t, []int{2, 5}, func(r *testjob.Rank) {
			reversed, victim := splitOf(r, r.World, 0, -r.ID), r.Size-1
			r.Meet("split")
			if r.ID == victim {
				depart(with(r, victim))
				return
			}
			want := allBut(r, victim)
			slices.Reverse(want)
			hasMembers(r, shrinkOf(r, reversed), want)
		})
	})
}

// Rank 0 hears of the death and goes straight to Shrink, so the ranks that wait
// for its broadcast must be told that it will not come.
func TestShrinkReleasesRanksThatWaitInACollective(t *testing.T) {
	derivedJobs(t, []int{5}, func(r *testjob.Rank) {
		const victim = 4
		r.Meet("joined")
		switch r.ID {
		case victim:
			r.Fails(r.Job.Close(testjob.Ended()), context.Canceled)
			return
		case 0:
			with(r, victim).died(with(r, victim).awaitLoss())
		default:
			with(r, victim).died(coll.Bcast(r.Ctx, r.World, 0, []int{0}))
		}
		rest := shrinkOf(r, r.World)
		hasMembers(r, rest, allBut(r, victim))
		r.Must(coll.Barrier(r.Ctx, rest))
	})
}

func TestShrinkRepairsCollectivesThatAContextBroke(t *testing.T) {
	derivedJobs(t, []int{4}, func(r *testjob.Rank) {
		if r.ID == 2 {
			r.Fails(coll.Barrier(testjob.Ended(), r.World), context.Canceled)
			r.Signal("gave up")
		}
		r.Await("gave up")
		for coll.Barrier(r.Ctx, r.World) == nil {
		}
		whole := shrinkOf(r, r.World)
		hasMembers(r, whole, allBut(r))
		r.Must(coll.Barrier(r.Ctx, whole))
	})
}

func TestShrinkThatGaveUpIsTakenUpAgain(t *testing.T) {
	for _, hasty := range []int{0, 2} {
		t.Run(fmt.Sprint("rank ", hasty), func(t *testing.T) {
			derivedJobs(t, []int{3}, func(r *testjob.Rank) {
				if r.ID == hasty {
					for _, ctx := range []context.Context{testjob.Ended(), with(r, 0).within(moment)} {
						_, err := r.World.Shrink(ctx)
						r.Fails(err, ctx.Err())
					}
					r.Signal("gave up")
					r.Await("agreed") // the others need nothing more of it
				}
				r.Await("gave up")
				first := shrinkOf(r, r.World)
				if r.ID == 1 {
					r.Signal("agreed")
				}
				hasMembers(r, first, allBut(r))
				keptApart(r, []*proc.Comm{first, shrinkOf(r, r.World)})
			})
		})
	}
}

func TestShrinkRefusesWhatCannotBeShrunk(t *testing.T) {
	ctx, jobs := testjob.Config{Path: testjob.Shm}.Start(t, 2)
	world := jobs[0].World()
	// Rank 1 never calls, so one of these waits until Close.
	results := make(chan error, 2)
	for range cap(results) {
		go func() {
			_, err := world.Shrink(ctx)
			results <- err
		}()
	}
	must(t, mentions(<-results, "Shrink", "another goroutine"))
	must(t, jobs[0].Close(ctx))
	if err := <-results; !errors.Is(err, proc.ErrClosed) {
		t.Errorf("Close ended a waiting Shrink with %v", err)
	}
	must(t, jobs[1].World().Free())
	for name, c := range map[string]*proc.Comm{"nil": nil, "closed": world, "freed": jobs[1].World()} {
		if d, err := c.Shrink(ctx); d != nil || !errors.Is(err, proc.ErrClosed) {
			t.Errorf("a %s communicator gave %v and the error %v", name, d, err)
		}
	}
}

// A rank that finishes a collective and leaves must fail nobody, even one that has
// yet to return from the Shrink before it.
func TestLeavingStraightAfterShrinkFailsNobody(t *testing.T) {
	for range 5 {
		derivedJobs(t, []int{6}, func(r *testjob.Rank) {
			equal(r, shrinkOf(r, r.World).Size(), r.Size)
			word := []int{r.ID}
			r.Must(coll.Bcast(r.Ctx, r.World, 1, word))
			equal(r, word[0], 1)
		})
	}
}

func TestShrinkAgreesWhileCoordinatorsDie(t *testing.T) {
	seeds := 20
	if testjob.Long() {
		seeds = 500
	}
	for seed := range seeds {
		config := testjob.Configs()[seed%len(testjob.Configs())]
		t.Run(fmt.Sprint("seed-", seed), func(t *testing.T) {
			shrinkUnderFire(t, config, rand.New(rand.NewPCG(uint64(seed), 0)))
		})
	}
}

// shrinkUnderFire has every rank shrink again and again, so that deaths fall on every
// step of the agreement. Each survivor leaves the moment that the victims are out.
func shrinkUnderFire(t *testing.T, config testjob.Config, random *rand.Rand) {
	const size = 6
	victims := [][]int{{0}, {0, 1}, {1, 0}, {0, 1, 2}, {3, 0, 1}, {5, 4, 0}}[random.IntN(6)]
	ctx, jobs := config.Start(t, size)
	histories := make([][][]int, size) // the members after each Shrink, by rank
	var ranks sync.WaitGroup
	for rank, job := range jobs {
		ranks.Go(func() {
			for c, hasVictim := job.World(), true; hasVictim; {
				var err error
				if c, err = c.Shrink(ctx); err != nil {
					if !slices.Contains(victims, rank) || !errors.Is(err, proc.ErrClosed) {
						t.Error(err)
					}
					return
				}
				members := make([]int, c.Size())
				for i := range members {
					members[i] = c.WorldRank(i)
				}
				histories[rank] = append(histories[rank], members)
				hasVictim = slices.ContainsFunc(members, func(m int) bool { return slices.Contains(victims, m) })
			}
			if err := job.Close(ctx); err != nil {
				t.Error(err)
			}
		})
	}
	time.Sleep(time.Duration(random.IntN(10_000)) * time.Microsecond)
	for _, victim := range victims {
		jobs[victim].Close(testjob.Ended())
		time.Sleep(time.Duration(random.IntN(1000)>>random.IntN(10)) * time.Microsecond)
	}
	ranks.Wait()

	longest := slices.MaxFunc(histories, func(a, b [][]int) int { return len(a) - len(b) })
	for rank, history := range histories {
		for i, members := range history {
			if !slices.Equal(members, longest[i]) {
				t.Fatalf("Shrink %d gave rank %d the members %v, and another rank %v", i, rank, members, longest[i])
			}
		}
		if !slices.Contains(victims, rank) && len(history) != len(longest) {
			t.Fatalf("rank %d finished after %d agreements of %d", rank, len(history), len(longest))
		}
	}
	if last := longest[len(longest)-1]; len(last) != size-len(victims) {
		t.Errorf("%v are left after the deaths of %v", last, victims)
	}
}

func TestARankGivenUpForDeadDoesNotCarryOnAlone(t *testing.T) {
	t.Parallel()
	const outcast = 0
	job := testjob.Config{Path: testjob.TCP}.Spawn(t, 3, func(r *testjob.Rank) {
		r.Must(coll.Barrier(r.Ctx, r.World))
		r.Signal("ready", r.ID)
		r.Await("stopped")
		if r.ID == outcast {
			_, err := r.World.Shrink(r.Ctx)
			r.Fails(err, proc.ErrCanceled)
			return
		}
		hasMembers(r, shrinkOf(r, r.World), allBut(r, outcast))
		r.Signal("shrunk", r.ID)
	}, proc.WithPeerTimeout(peerTimeout))
	for rank := range 3 {
		job.Await("ready", rank)
	}
	job.Stop(outcast)
	job.Signal("stopped")
	job.Await("shrunk", 1)
	job.Await("shrunk", 2)
	job.Continue(outcast)
	job.Wait()
}
