package proc_test

import (
	"errors"
	"testing"

	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/osc"
	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/coll"
)

// awaitRevoke waits for a message that nobody sends.
func awaitRevoke(r *testjob.Rank, c *proc.Comm) {
	r.Fails(errOf(c.Probe(r.Ctx, c.Rank(), proc.MaxTag)), proc.ErrRevoked)
}

func TestRevokeFailsPendingAndLaterCallsOnEveryMember(t *testing.T) {
	testjob.Run(t, 4, func(r *testjob.Rank) {
		c, next, data := dupOf(r, r.World), (r.ID+1)%r.Size, payload(0, long(r.Config))
		gathers(r, c, allBut(r))
		persistent, err := proc.SendInit(c, next, 3, []byte{1})
		r.Must(err)
		started := []*proc.Request{
			proc.Irecv[byte](c, next, 1, nil), proc.Irecv[byte](c, proc.AnySource, 1, nil),
			proc.Isend(c, next, 2, data), proc.Issend[byte](c, next, 2, nil),
		}
		for range 100 * r.ID { // some of which wait for their turn
			started = append(started, coll.Ibarrier(c))
		}
		r.Meet("started")
		if r.ID == 0 {
			r.Must(c.Revoke())
		} else {
			r.Fails(coll.Barrier(r.Ctx, c), proc.ErrRevoked)
		}
		awaitRevoke(r, c)
		r.Must(persistent.Start())
		for _, request := range append(started, persistent, coll.Ibarrier(c)) {
			r.Fails(errOf(request.Wait(r.Ctx)), proc.ErrRevoked)
		}
		for _, call := range allCalls([]byte{1}) {
			r.Fails(call.do(r.Ctx, c, next, 0), proc.ErrRevoked)
		}
		r.Must(mentions(coll.Bcast(r.Ctx, c, r.ID, []int{1}), "Bcast", "revoked by rank 0"))
		for _, derive := range derivations {
			_, err := derive.do(c, r.Ctx)
			r.Fails(err, proc.ErrRevoked)
		}
		r.Must(c.Revoke())
		r.Must(c.Free())
		r.Fails(c.Revoke(), proc.ErrClosed)
		r.Fails((*proc.Comm)(nil).Revoke(), proc.ErrClosed)
		r.Must(coll.Barrier(r.Ctx, r.World))
	})
}

func TestRevokeSparesAgreementsAndWhatWasMadeBefore(t *testing.T) {
	derivedJobs(t, []int{1, 4}, func(r *testjob.Rank) {
		dup := dupOf(r, r.World)
		w, err := osc.Allocate[int](r.Ctx, r.World, 1)
		r.Must(err)
		r.Meet("made")
		r.Must(r.World.Revoke())
		agrees(r, r.World, true, true)
		gathers(r, shrinkOf(r, r.World), allBut(r))
		hasMembers(r, dup, allBut(r))
		r.Must(w.Fence(r.Ctx))
		r.Must(w.Free(r.Ctx))
	})
}

func TestRevokePassesMembersThatHaveDiedOrLackTheCommunicator(t *testing.T) {
	derivedJobs(t, []int{6}, func(r *testjob.Rank) {
		list := allBut(r)
		if r.ID == 5 { // it has yet to make it
			r.Await("revoked")
			awaitRevoke(r, subsetOf(r, r.World, list...))
			return
		}
		c := subsetOf(r, r.World, list...)
		pending := proc.Irecv[byte](c, r.ID, 0, nil)
		switch r.ID {
		case 0:
			r.Await("forgotten")
			r.Await("dead")
			r.Must(c.Revoke())
			r.Must(c.Free())
			r.Signal("revoked")
		case 1:
			r.Must(c.Free())
			forgetFreed(r)
			r.Signal("forgotten")
		case 2:
			with(r, 2).die()
			r.Signal("dead")
			return
		}
		r.Fails(errOf(pending.Wait(r.Ctx)), proc.ErrRevoked)
	})
}

func TestRevokeEndsASendOnACommunicatorThatItsSenderHasForgotten(t *testing.T) {
	derivedJobs(t, []int{2}, func(r *testjob.Rank) {
		c := subsetOf(r, r.World, 0, 1)
		if r.ID == 1 {
			r.Must(errOf(proc.Recv[byte](r.Ctx, r.World, 0, 0, nil))) // which follows the offer
			r.Must(c.Revoke())
			r.Await("ended")
			return
		}
		pending := proc.Issend(c, 1, 0, []byte{1})
		r.Must(c.Free())
		forgetFreed(r)
		r.Must(proc.Send[byte](r.Ctx, r.World, 1, 0, nil))
		r.Fails(errOf(pending.Wait(r.Ctx)), proc.ErrRevoked)
		r.Signal("ended")
	})
}

// forgetFreed frees more communicators than a rank remembers.
func forgetFreed(r *testjob.Rank) {
	for range 40 {
		r.Must(subsetOf(r, r.World, r.ID).Free())
	}
}

func TestRevokeDuringACreationLeavesNobodyWaitingInWhatWasMade(t *testing.T) {
	derivedJobs(t, []int{5}, func(r *testjob.Rank) {
		for round := range 20 {
			parent := shrinkOf(r, r.World)
			c, err := parent.Dup(r.Ctx)
			if r.ID == round%r.Size {
				r.Must(parent.Revoke())
			}
			if err == nil {
				_, err = proc.Sendrecv[byte](r.Ctx, c, (r.ID+1)%r.Size, 0, nil, (r.ID+r.Size-1)%r.Size, 0, nil)
			}
			if err != nil && !errors.Is(err, proc.ErrRevoked) {
				r.Must(err)
			}
		}
	})
}

func TestASubsetIsMadeAlthoughItsParentHasBeenRevoked(t *testing.T) {
	derivedJobs(t, []int{2}, func(r *testjob.Rank) {
		if r.ID == 1 {
			r.Fails(errOf(proc.Recv[byte](r.Ctx, r.World, 0, 0, nil)), proc.ErrRevoked)
		}
		c, err := r.World.Subset([]int{0, 1})
		r.Must(errors.Join(err, r.World.Revoke()))
		r.Must(coll.Barrier(r.Ctx, c))
	})
}
