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

func agrees(r *testjob.Rank, c *proc.Comm, own, want bool) {
	got, err := c.Agree(r.Ctx, own)
	r.Must(err)
	equal(r, got, want)
}

func TestAgreeGivesTheAndOfAllAndLeavesCollectivesAlone(t *testing.T) {
	derivedJobs(t, []int{1, 2, 9}, func(r *testjob.Rank) {
		for objector := range r.Size + 1 {
			barrier := coll.Ibarrier(r.World)
			agrees(r, r.World, r.ID != objector, objector == r.Size)
			r.Must(errOf(barrier.Wait(r.Ctx)))
		}
		gathers(r, r.World, allBut(r))
		_, err := (*proc.Comm)(nil).Agree(r.Ctx, true)
		r.Fails(err, proc.ErrClosed)
	})
}

func TestAgreeNamesAMissingMemberBesideTheResult(t *testing.T) {
	eachDeparture(t, func(t *testing.T, depart func(end), _ func(end, error)) {
		derivedJobs(t, []int{4}, func(r *testjob.Rank) {
			r.Meet("joined")
			if r.ID == 0 {
				depart(with(r, 0))
				return
			}
			for _, want := range []bool{true, false} {
				got, err := r.World.Agree(r.Ctx, want || r.ID != 2)
				if gone, ok := errors.AsType[*proc.PeerError](err); !ok || gone.Rank != 0 || got != want {
					r.Fatalf("got %t and %v, want %t and the loss of rank 0", got, err, want)
				}
			}
			agrees(r, shrinkOf(r, r.World), true, true)
		})
	})
}

func TestRanksThatMixUpShrinkAndAgreeAllGetAnError(t *testing.T) {
	derivedJobs(t, []int{3}, func(r *testjob.Rank) {
		for odd := range r.Size {
			var err error
			if r.ID == odd {
				_, err = r.World.Shrink(r.Ctx)
			} else {
				_, err = r.World.Agree(r.Ctx, true)
			}
			r.Fails(err, proc.ErrOp)
			r.Must(mentions(err, "Shrink", "Agree"))
		}
		agrees(r, r.World, true, true)
	})
}

func TestAgreeThatGaveUpIsTakenUpAgainOrPassedOver(t *testing.T) {
	derivedJobs(t, []int{3}, func(r *testjob.Rank) {
		giveUp := func(event string) {
			if r.ID == 1 {
				_, err := r.World.Agree(testjob.Ended(), false)
				r.Fails(err, context.Canceled)
				r.Signal(event)
			}
			r.Await(event)
		}
		giveUp("first")
		agrees(r, r.World, r.ID != 1, false)
		giveUp("second")
		if r.ID != 1 {
			agrees(r, r.World, true, false)
		}
		hasMembers(r, shrinkOf(r, r.World), allBut(r))
	})
}

func TestAgreementNeverWaitsForAMemberThatHasFreedTheCommunicator(t *testing.T) {
	derivedJobs(t, []int{4}, func(r *testjob.Rank) {
		for lacking := range r.Size {
			early, late := dupOf(r, r.World), dupOf(r, r.World)
			if r.ID == lacking {
				r.Must(early.Free())
				forgetFreed(r)
				time.Sleep(moment)  // by when the others wait for it
				coll.Ibarrier(late) // which keeps it from being retired
				r.Must(late.Free())
				continue
			}
			hasMembers(r, shrinkOf(r, early), allBut(r, lacking))
			ok, err := late.Agree(r.Ctx, true)
			r.Fails(err, proc.ErrClosed)
			r.Must(mentions(err, fmt.Sprint("rank ", lacking, " has freed")))
			equal(r, ok, true)
		}
		r.Meet("done")
	})
}

func TestShrinkGoesOnWithoutAMemberThatGaveUpAndFreed(t *testing.T) {
	derivedJobs(t, []int{3}, func(r *testjob.Rank) {
		c := dupOf(r, r.World)
		if r.ID == 0 {
			r.Fails(errOf(c.Shrink(testjob.Ended())), context.Canceled)
			r.Must(c.Free())
			r.Signal("freed")
		} else {
			r.Await("freed")
			hasMembers(r, shrinkOf(r, c), allBut(r, 0))
		}
		r.Meet("done")
	})
}

func TestAgreeThatGaveUpIsNotTakenUpWithTheOtherValue(t *testing.T) {
	derivedJobs(t, []int{2}, func(r *testjob.Rank) {
		if r.ID == 0 {
			r.Fails(errOf(r.World.Agree(testjob.Ended(), true)), context.Canceled)
			r.Fails(errOf(r.World.Agree(r.Ctx, false)), proc.ErrOp)
		}
		r.Meet("refused")
		agrees(r, r.World, true, true)
	})
}

func TestAgreeTellsAllSurvivorsAlikeWhileRanksDie(t *testing.T) {
	seeds := 12
	if testjob.Long() {
		seeds = 1000
	}
	for seed := range seeds {
		config := testjob.Configs()[seed%len(testjob.Configs())]
		t.Run(fmt.Sprint("seed-", seed), func(t *testing.T) {
			agreeUnderFire(t, config, rand.New(rand.NewPCG(uint64(seed), 0)))
		})
	}
}

// agreeUnderFire has every rank agree again and again, and shrink when a member is missing. Each
// frees the old communicator at once, so it has no record with which to answer a laggard.
func agreeUnderFire(t *testing.T, config testjob.Config, random *rand.Rand) {
	const size = 6
	victims := [][]int{{0}, {0, 1}, {1, 0}, {0, 1, 2}, {3, 0, 1}, {5, 4, 0}}[random.IntN(6)]
	ctx, jobs := config.Start(t, size)
	histories := make([][]string, size)
	var ranks sync.WaitGroup
	for rank, job := range jobs {
		ranks.Go(func() {
			for c, round := job.World(), 0; c.Size() > size-len(victims); round++ {
				ok, err := c.Agree(ctx, round%(2*size) != rank)
				outcome := fmt.Sprint(ok)
				if gone, lost := errors.AsType[*proc.PeerError](err); lost {
					old := c
					c, err = old.Shrink(ctx)
					outcome, err = fmt.Sprint(ok, gone.Rank, c.Size()), errors.Join(err, old.Free())
				}
				if err != nil {
					if !slices.Contains(victims, rank) {
						t.Error(err)
					}
					return
				}
				histories[rank] = append(histories[rank], outcome)
			}
		})
	}
	time.Sleep(time.Duration(random.IntN(10_000)) * time.Microsecond)
	for _, victim := range victims {
		jobs[victim].Close(testjob.Ended())
		time.Sleep(time.Duration(random.IntN(1000)>>random.IntN(10)) * time.Microsecond)
	}
	ranks.Wait()

	longest := slices.MaxFunc(histories, func(a, b []string) int { return len(a) - len(b) })
	for rank, history := range histories {
		if !slices.Equal(history, longest[:len(history)]) || !slices.Contains(victims, rank) && len(history) != len(longest) {
			t.Fatalf("rank %d got %q, and another rank %q", rank, history, longest)
		}
	}
}
