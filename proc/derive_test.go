package proc_test

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"testing"

	"github.com/weft/weft/internal/bootstrap/settings"
	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/proc"
)

// A derivation is one way to make a communicator from another.
type derivation struct {
	name string
	do   func(*proc.Comm, context.Context) (*proc.Comm, error)
}

var derivations = []derivation{
	{"Dup", (*proc.Comm).Dup},
	{"Split", func(c *proc.Comm, ctx context.Context) (*proc.Comm, error) { return c.Split(ctx, 0, 0) }},
	{"SplitHost", (*proc.Comm).SplitHost},
}

func dupOf(r *testjob.Rank, c *proc.Comm) *proc.Comm {
	d, err := c.Dup(r.Ctx)
	r.Must(err)
	return d
}

func splitOf(r *testjob.Rank, c *proc.Comm, color, key int) *proc.Comm {
	d, err := c.Split(r.Ctx, color, key)
	r.Must(err)
	return d
}

// worldRanks returns the ranks of the world for which keep is true.
func worldRanks(r *testjob.Rank, keep func(rank int) bool) []int {
	var ranks []int
	for rank := range r.Size {
		if keep(rank) {
			ranks = append(ranks, rank)
		}
	}
	return ranks
}

// hasMembers checks that c is those world ranks in that order, both by what it
// says and by where its messages go.
func hasMembers(r *testjob.Rank, c *proc.Comm, want []int) {
	equal(r, c.Size(), len(want))
	equal(r, c.Rank(), slices.Index(want, r.ID))
	for rank, world := range want {
		equal(r, c.WorldRank(rank), world)
		equal(r, c.Transport(rank), r.World.Transport(world))
	}
	equal(r, c.WorldRank(len(want)), proc.Undefined)
	r.Fails(proc.Send(r.Ctx, c, len(want), 0, []int{0}), proc.ErrRank)

	next, previous := (c.Rank()+1)%len(want), (c.Rank()+len(want)-1)%len(want)
	token := []int{r.ID}
	status, err := proc.Sendrecv(r.Ctx, c, next, 7, token, proc.AnySource, proc.AnyTag, token)
	r.Must(err)
	equal(r, [3]int{status.Source, status.Tag, token[0]}, [3]int{previous, 7, want[previous]})
}

// derivedJobs runs fn over every path, once for each size.
func derivedJobs(t *testing.T, sizes []int, fn func(*testjob.Rank)) {
	for _, path := range []testjob.Path{testjob.Shm, testjob.TCP, testjob.Mixed} {
		for _, n := range sizes {
			t.Run(fmt.Sprint(path, "-", n), func(t *testing.T) { testjob.Config{Path: path, Shrunk: true}.Run(t, n, fn) })
		}
	}
}

func TestSplitOrdersByKeyThenOldRank(t *testing.T) {
	rules := []func(rank int) (color, key int){
		func(int) (int, int) { return 0, 0 },
		func(rank int) (int, int) { return rank, 0 },
		func(rank int) (int, int) { return rank % 2, -rank },
		func(rank int) (int, int) { return rank % 3 * (math.MaxInt / 2), rank * 5 % 4 },
		func(rank int) (int, int) { return 0, []int{math.MaxInt, math.MinInt, 0}[rank%3] },
		func(rank int) (int, int) { return []int{proc.Undefined, 4}[rank%2], 0 },
		func(int) (int, int) { return proc.Undefined, 0 },
	}
	derivedJobs(t, []int{1, 2, 5, 9}, func(r *testjob.Rank) {
		for _, rule := range rules {
			colorOf := func(rank int) int { color, _ := rule(rank); return color }
			keyOf := func(rank int) int { _, key := rule(rank); return key }
			c := splitOf(r, r.World, colorOf(r.ID), keyOf(r.ID))
			if colorOf(r.ID) == proc.Undefined {
				equal(r, c, nil)
				continue
			}
			want := worldRanks(r, func(rank int) bool { return colorOf(rank) == colorOf(r.ID) })
			slices.SortStableFunc(want, func(a, b int) int { return cmp.Compare(keyOf(a), keyOf(b)) })
			hasMembers(r, c, want)
		}
	})
}

func TestDerivingFollowsTheParentsOrderNotTheWorlds(t *testing.T) {
	testjob.Run(t, 5, func(r *testjob.Rank) {
		reversed := splitOf(r, r.World, 0, -r.ID)
		hasMembers(r, dupOf(r, reversed), []int{4, 3, 2, 1, 0})
		hasMembers(r, splitOf(r, reversed, r.ID%2, 0), [][]int{{4, 2, 0}, {3, 1}}[r.ID%2])

		host, err := reversed.SplitHost(r.Ctx)
		r.Must(err)
		want := worldRanks(r, func(rank int) bool { return r.World.Transport(rank) != "tcp" })
		slices.Reverse(want)
		hasMembers(r, host, want)
	})
}

func TestSplitHostGroupsExactlyTheRanksThatShareMemory(t *testing.T) {
	for _, hosts := range []string{"a", "aaa", "abc", "abcabba"} {
		t.Run(hosts, func(t *testing.T) {
			placed := func(g *settings.Given) {
				rank, _ := strconv.Atoi(g.Vars[settings.EnvRank])
				g.Vars[settings.EnvHost] = hosts[rank : rank+1]
			}
			testjob.Config{Path: testjob.Mixed}.Run(t, len(hosts), func(r *testjob.Rank) {
				c, err := r.World.SplitHost(r.Ctx)
				r.Must(err)
				hasMembers(r, c, worldRanks(r, func(rank int) bool { return hosts[rank] == hosts[r.ID] }))
			}, placed)
		})
	}
}

// keptApart checks that a message on each communicator is received on no other.
func keptApart(r *testjob.Rank, comms []*proc.Comm) {
	var sends []*proc.Request
	for i, c := range comms {
		sends = append(sends, proc.Isend(c, (c.Rank()+1)%c.Size(), 0, []int{i}))
	}
	for i, c := range slices.Backward(comms) {
		got := []int{-1}
		r.Must(errOf(proc.Recv(r.Ctx, c, proc.AnySource, proc.AnyTag, got)))
		equal(r, got[0], i)
	}
	r.Must(proc.WaitAll(r.Ctx, sends...))
}

func TestCommunicatorsNeverCollideHoweverManyEachRankHasMade(t *testing.T) {
	derivedJobs(t, []int{4}, func(r *testjob.Rank) {
		self := splitOf(r, r.World, r.ID, 0)
		comms := []*proc.Comm{r.World, self}
		for round := range 12 {
			for range (r.ID + round) % 3 {
				r.Must(dupOf(r, self).Free())
			}
			rotated := splitOf(r, r.World, 0, (r.ID+round)%r.Size)
			comms = append(comms, rotated, dupOf(r, rotated), splitOf(r, rotated, r.ID>>(round%2)&1, 0))
		}
		keptApart(r, comms)
	})
}

func TestGoroutinesDeriveFromDifferentParentsAtOnce(t *testing.T) {
	derivedJobs(t, []int{3}, func(r *testjob.Rank) {
		chains := make([][]*proc.Comm, 4)
		for i := range chains {
			chains[i] = []*proc.Comm{dupOf(r, r.World)}
		}
		r.Together(len(chains), func(i int) {
			for link := range 10 {
				chains[i] = append(chains[i], dupOf(r, chains[i][link]))
			}
		})
		keptApart(r, slices.Concat(chains...))
	})
}

// The first rank to return sends while others are still inside Dup.
func TestMessageForACommunicatorStillBeingMadeIsKept(t *testing.T) {
	derivedJobs(t, []int{5}, func(r *testjob.Rank) {
		for round := range 30 {
			c := dupOf(r, r.World)
			var sends []*proc.Request
			for rank := range r.Size {
				sends = append(sends, proc.Isend(c, rank, round, payload(r.ID, round*10)))
			}
			for rank := range r.Size {
				got, _, err := proc.RecvAlloc[byte](r.Ctx, c, rank, round)
				r.Must(err)
				with(r, rank).same(got, payload(rank, round*10))
			}
			r.Must(proc.WaitAll(r.Ctx, sends...))
			r.Must(c.Free())
		}
	})
}

func TestFreeIsLocalAndLetsStartedOperationsFinish(t *testing.T) {
	derivedJobs(t, []int{2}, func(r *testjob.Rank) {
		e, c, size := with(r, 1-r.ID), dupOf(r, r.World), long(r.Config)
		if r.ID == 1 {
			r.Await("freed by", 0)
		}
		buf := blank(size)
		recv, send := proc.Irecv(c, e.peer, 0, buf), proc.Issend(c, e.peer, 0, payload(r.ID, size))
		r.Must(c.Free())
		r.Signal("freed by", r.ID)
		e.finish(recv, buf, 0, payload(e.peer, size))
		e.wait(send)
	})
}

func TestFreedCommunicatorGivesErrClosedAndSparesItsRelatives(t *testing.T) {
	derivedJobs(t, []int{2}, func(r *testjob.Rank) {
		c := dupOf(r, r.World)
		child := dupOf(r, c)
		r.Must(c.Free())
		for _, call := range allCalls(payload(0, 8)) {
			r.Fails(call.do(r.Ctx, c, 1-r.ID, 0), proc.ErrClosed)
		}
		for _, d := range derivations {
			_, err := d.do(c, r.Ctx)
			r.Fails(err, proc.ErrClosed)
			r.Must(mentions(err, d.name))
		}
		r.Fails(c.Free(), proc.ErrClosed)
		keptApart(r, []*proc.Comm{r.World, child, dupOf(r, child)})
	})
}

// Together the abandoned messages are many times what a receiver will hold.
func TestMessagesLeftOnFreedCommunicatorsHoldNothingUp(t *testing.T) {
	derivedJobs(t, []int{2}, func(r *testjob.Rank) {
		e := with(r, 1-r.ID)
		for round := range 300 {
			c := dupOf(r, r.World)
			if r.ID == 0 {
				r.Must(proc.Send(r.Ctx, c, 1, 0, payload(round, short(r.Config))))
				e.mark()
			} else {
				e.awaitMark()
			}
			r.Must(c.Free())
		}
		hasMembers(r, dupOf(r, r.World), []int{0, 1})
	})
}

func TestDerivingFromNilIsAnError(t *testing.T) {
	for _, d := range derivations {
		_, err := d.do(nil, t.Context())
		must(t, mentions(err, "communicator"))
	}
	must(t, mentions((*proc.Comm)(nil).Free(), "communicator"))
}

func TestDerivingThatGivesUpFailsTheOtherMembers(t *testing.T) {
	derivedJobs(t, []int{3}, func(r *testjob.Rank) {
		for _, d := range derivations {
			parent := dupOf(r, r.World)
			ctx, want := r.Ctx, proc.ErrCanceled
			switch r.ID {
			case 0:
				ctx, want = with(r, 0).within(moment), context.DeadlineExceeded
			case 1:
				r.Await(d.name, "returned on", 0)
			}
			c, err := d.do(parent, ctx)
			r.Signal(d.name, "returned on", r.ID)
			if err == nil && r.ID != 0 { // it had heard all that it needed
				c, err = d.do(parent, ctx)
			}
			r.Fails(err, want)
			equal(r, c, nil)
			hasMembers(r, parent, []int{0, 1, 2})
		}
	})
}

func TestDeathFailsOnlyTheCommunicatorsOfThatRank(t *testing.T) {
	const victim = 0
	derivedJobs(t, []int{4}, func(r *testjob.Rank) {
		e := with(r, victim)
		reversed, others := splitOf(r, r.World, 0, -r.ID), splitOf(r, r.World, min(r.ID, 1), 0)
		inReversed, inOthers := proc.Irecv(reversed, proc.AnySource, 0, blank(1)), proc.Irecv(others, proc.AnySource, 0, blank(1))
		r.Meet("posted")
		if r.ID == victim {
			e.die()
			return
		}
		e.died(errOf(inReversed.Wait(r.Ctx)))
		e.died(reversed.Err(3))
		r.Must(reversed.Err(0))
		equal(r, inOthers.Cancel(), true)
		for _, d := range derivations {
			_, err := d.do(reversed, r.Ctx)
			e.died(err)
		}
		hasMembers(r, dupOf(r, others), []int{1, 2, 3})
	})
}

func TestLeavingFailsWildcardsOnceNoOtherMemberRemains(t *testing.T) {
	derivedJobs(t, []int{3}, func(r *testjob.Rank) {
		pair := splitOf(r, r.World, min(r.ID, 1), 0)
		switch r.ID {
		case 0:
			r.Await("failed")
			with(r, 1).mark()
		case 1:
			with(r, 2).left(errOf(proc.Recv(r.Ctx, pair, proc.AnySource, 0, blank(1))))
			r.Signal("failed")
			with(r, 0).expectBy(proc.AnySource, markTag, markTag, nil)
		}
	})
}

// The ranks form a grid four wide, with a communicator for each row.
func ExampleComm_Split() {
	proc.Main(func(ctx context.Context, world *proc.Comm) error {
		row, err := world.Split(ctx, world.Rank()/4, world.Rank())
		if err != nil {
			return err
		}
		fmt.Printf("rank %d is column %d of %d\n", world.Rank(), row.Rank(), row.Size())
		return row.Free()
	})
	// Output: rank 0 is column 0 of 1
}
