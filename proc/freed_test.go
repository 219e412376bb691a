package proc_test

import (
	"context"
	"errors"
	"runtime"
	"testing"

	"github.com/weft/weft/internal/base/race"
	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/coll"
)

// A maker gives each rank a new communicator of the whole world.
type maker func(r *testjob.Rank) *proc.Comm

var makers = map[string]maker{
	"Dup":    func(r *testjob.Rank) *proc.Comm { return dupOf(r, r.World) },
	"Split":  func(r *testjob.Rank) *proc.Comm { return splitOf(r, r.World, 0, 0) },
	"Shrink": func(r *testjob.Rank) *proc.Comm { return shrinkOf(r, r.World) },
	"Subset": func(r *testjob.Rank) *proc.Comm { return subsetOf(r, r.World, allBut(r)...) },
	"Subset of a freed parent": func(r *testjob.Rank) *proc.Comm {
		parent := dupOf(r, r.World)
		defer func() { r.Must(parent.Free()) }()
		return subsetOf(r, parent, allBut(r)...)
	},
}

func TestMessagesForAFreedCommunicatorGiveTheirCreditBack(t *testing.T) {
	for name, makeComm := range makers {
		t.Run(name, func(t *testing.T) {
			testjob.Each(t, func(t *testing.T, c testjob.Config) {
				c.Run(t, 2, func(r *testjob.Rank) { sendToFreed(with(r, 1-r.ID), makeComm) })
			})
		})
	}
}

func sendToFreed(e end, makeComm maker) {
	data, comms := payload(0, short(e.Config)), make([]*proc.Comm, 200)
	for i := range comms {
		comms[i] = makeComm(e.Rank)
		if e.ID == 1 {
			e.Must(comms[i].Free())
		}
	}
	e.Meet("freed")
	for _, c := range comms {
		if e.ID == 0 {
			e.Must(proc.Send(e.Ctx, c, 1, 0, data))
		}
		e.Must(dupOf(e.Rank, e.World).Free()) // in which the receiver is meanwhile
	}
	if e.ID == 0 {
		e.send(0, data)
		e.Signal("sent")
		return
	}
	e.Await("sent")
	e.expect(0, data)
	equal(e.Rank, e.Job.Stats().Unexpected, 0)
}

func TestEarlyMessagesForSubsetsAreKeptHoweverOftenTheListIsUsed(t *testing.T) {
	testjob.Config{Path: testjob.Shm}.Run(t, 2, func(r *testjob.Rank) {
		for use := range 9000 {
			c, got := subsetOf(r, r.World, 0, 1), []int{use}
			if r.ID == 0 {
				r.Must(proc.Send(r.Ctx, c, 1, 0, got))
			} else {
				r.Must(errOf(proc.Recv(r.Ctx, c, 0, 0, got)))
			}
			equal(r, got[0], use)
			r.Must(c.Free())
		}
	})
}

func TestCollectiveNeverWaitsForAMemberThatHasFreedTheCommunicator(t *testing.T) {
	derivedJobs(t, []int{3}, func(r *testjob.Rank) {
		remembered, forgotten := dupOf(r, r.World), dupOf(r, r.World)
		if r.ID == 1 {
			r.Must(forgotten.Free())
			forgetFreed(r)
			r.Must(remembered.Free())
		} else {
			r.Fails(coll.Barrier(r.Ctx, forgotten), proc.ErrCanceled)
			r.Fails(coll.Barrier(r.Ctx, remembered), proc.ErrCanceled)
		}
		r.Meet("done")
	})
}

// One rank sends its part of the Dup and gives up, so the other may get what it does not.
func TestNoCallWaitsForAMemberThatNeverGotTheCommunicator(t *testing.T) {
	derivedJobs(t, []int{2}, func(r *testjob.Rank) {
		for round := range 20 {
			parent, ctx := shrinkOf(r, r.World), r.Ctx
			if r.ID == round%2 {
				ctx = testjob.Ended()
			}
			c, err := parent.Dup(ctx)
			made := err == nil
			if all, _ := parent.Agree(r.Ctx, made); made && !all && round%4 < 2 {
				_, err = proc.Recv[byte](r.Ctx, c, 1-r.ID, 0, nil)
			} else if made {
				err = coll.Barrier(r.Ctx, c)
			}
			if err != nil && !errors.Is(err, context.Canceled) {
				r.Fails(err, proc.ErrCanceled)
			}
		}
		r.Meet("done")
	})
}

func TestFinishedAndFailedCallsLeaveTheHeapAsItWas(t *testing.T) {
	rejected := func(r *testjob.Rank, c *proc.Comm) { r.Fails(coll.Bcast(r.Ctx, c, -1, []int{0}), proc.ErrRank) }
	cycles := map[string]func(r *testjob.Rank){
		"Agree":               func(r *testjob.Rank) { agrees(r, r.World, true, true) },
		"rejected collective": func(r *testjob.Rank) { rejected(r, r.World) },
		"collective rejected by one rank": func(r *testjob.Rank) {
			if r.ID == 1 {
				r.Fails(coll.Allreduce(r.Ctx, r.World, []int{0}, nil, proc.Sum), proc.ErrCount)
			} else {
				r.Fails(coll.Allreduce(r.Ctx, r.World, []int{0}, []int{0}, proc.Sum), proc.ErrCount)
			}
		},
		"abandoned collective and failed creation": func(r *testjob.Rank) {
			c := subsetOf(r, r.World, allBut(r)...)
			_ = coll.Barrier(testjob.Ended(), c)
			if d, err := c.Dup(testjob.Ended()); err == nil {
				r.Must(d.Free())
			}
			r.Must(c.Free())
		},
		"abandoned Shrink": func(r *testjob.Rank) {
			c := dupOf(r, r.World)
			if d, err := c.Shrink(testjob.Ended()); err == nil {
				r.Must(d.Free())
			}
			r.Must(c.Free())
		},
		"Revoke": func(r *testjob.Rank) {
			c := shrinkOf(r, r.World)
			r.Must(c.Revoke())
			r.Must(c.Free())
		},
	}
	for name, makeComm := range makers {
		cycles[name] = func(r *testjob.Rank) { r.Must(makeComm(r).Free()) }
	}
	if race.Enabled && !testjob.Long() {
		t.Skip("so many cycles are slow under the race detector")
	}
	for name, cycle := range cycles {
		t.Run(name, func(t *testing.T) {
			configs := []testjob.Config{{Path: testjob.Shm}}
			if testjob.Long() {
				configs = testjob.Configs()
			}
			for _, c := range configs {
				c.Run(t, 3, func(r *testjob.Rank) { keepsNothing(r, cycle) })
			}
		})
	}
}

// keepsNothing compares the heap of all the ranks after many cycles with that after a few.
func keepsNothing(r *testjob.Rank, cycle func(*testjob.Rank)) {
	const warming = 1500
	allowedBytes := 96 << 10
	if r.Config.Path != testjob.Shm {
		allowedBytes += 6 * 256 << 10 // a longer burst may double a link's read-ahead, up to its limit
	}
	cycles := 4000
	if testjob.Long() {
		cycles, allowedBytes = 50_000, allowedBytes+160<<10 // queues keep some room after a rare burst
	}
	heapAfter := func(n int) int {
		for i := range n {
			cycle(r)
			if i%100 == 99 { // what a rank that runs ahead has sent is rightly kept
				r.Must(coll.Barrier(r.Ctx, r.World))
			}
		}
		// A barrier on a board can overtake frames that wait for room. The second round follows
		// what the ranks pass on of those.
		for i := range 2 * r.Size {
			peer := with(r, (r.ID+i)%r.Size)
			peer.mark()
			with(r, (r.ID+2*r.Size-i)%r.Size).awaitMark()
		}
		r.Meet("cycled", n)
		defer r.Meet("measured", n)
		var stats runtime.MemStats
		if r.ID == 0 {
			runtime.GC()
			runtime.GC() // which empties the pools
			runtime.ReadMemStats(&stats)
		}
		return int(stats.HeapAlloc)
	}
	before := heapAfter(warming)
	if kept := heapAfter(cycles) - before; kept > allowedBytes {
		r.Fatalf("over %v, %d cycles have left %d bytes, or %d each on each rank", r.Config, cycles, kept, kept/cycles/r.Size)
	}
}
