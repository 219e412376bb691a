package engine_test

import (
	"context"
	"errors"
	"maps"
	"math"
	"runtime"
	"testing"
	"time"

	"github.com/weft/weft/internal/engine"
	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/internal/transport"
	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/coll"
)

// What docs/internals/formats.md calls these.
const (
	stepJoin, stepPropose, stepAcknowledge, stepCommit, stepAsk, stepRefuse, stepAbsent = 0, 1, 2, 3, 4, 5, 6

	lastPart, shrinks, agrees = 1, 2, 4

	causeDied, causeRevoked = 5, 7
)

// agreeStep is the last frame of a step in the first round.
func agreeStep(from int, scope uint64, step uint16, votes uint8, ballot uint64, roll ...byte) frame {
	return frame{from, header{Kind: engine.KindAgree, Scope: scope, Code: step, Flags: votes | lastPart, Place: ballot}, roll}
}

func lostMember(rank int) byte { return 1 << (2 * rank) }

// These are also the fuzzer's seeds.
func init() {
	const stranger, subset = 1 << 20, 1 << 63
	maps.Copy(wellFormed, map[string][]frame{
		"shrink":           {agreeStep(1, inPair, stepJoin, shrinks, 0), agreeStep(1, inPair, stepAcknowledge, 0, 1), agreeStep(1, inPair, stepAsk, 0, 0)},
		"refused proposal": {agreeStep(1, inPair, stepJoin, agrees, 0), agreeStep(1, inPair, stepRefuse, 0, 1), agreeStep(1, inPair, stepAbsent, 0, 0)},
		"early joins":      {agreeStep(1, inWorld, stepJoin, shrinks, 0, lostMember(2)), agreeStep(1, inWorld, stepAbsent, 0, 0), agreeStep(1, subset, stepAsk, 0, 0)},
		"no such context":  {agreeStep(1, stranger, stepJoin, agrees, 0), agreeStep(1, stranger, stepCommit, 0, math.MaxUint64)},
		"revocations": {
			fromOne(header{Kind: engine.KindRevoke, Scope: pairContext | 1, Code: causeRevoked, Size: 1}),
			fromOne(header{Kind: engine.KindRevoke, Scope: stranger | 1, Code: causeRevoked, Size: 2}),
			fromOne(header{Kind: engine.KindRevoke, Scope: subset | 1, Code: causeRevoked}),
		},
		"lacking": {fromOne(header{Kind: engine.KindAnswer, Scope: inCollective, Place: 1, Flags: 2})},
	})
	maps.Copy(malformed, map[string][]frame{
		"unknown step":          {agreeStep(1, inPair, stepAbsent+1, 0, 0)},
		"loss of no member":     {agreeStep(1, inPair, stepJoin, shrinks, 0, lostMember(2))},
		"join by an outsider":   {agreeStep(2, inPair, stepJoin, shrinks, 0)},
		"proposal with no join": {agreeStep(1, inWorld, stepAsk, 0, 0), agreeStep(1, inWorld, stepPropose, shrinks, 1)},
	})
}

func TestFramesForAForgottenCommunicatorLeaveNothing(t *testing.T) {
	v := newVictim(t)
	defer v.finish()
	heap := func() int {
		v.locked(func() { v.mesh.links[1].scopes = nil })
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	const contexts = 5000
	before := heap()
	for n := range uint64(contexts) {
		context := 1<<20 + 2*n
		check(v.take([]frame{
			agreeStep(1, context, stepJoin, shrinks, 0),
			fromOne(header{Kind: engine.KindRevoke, Scope: context | 1, Code: causeDied, ID: 2, Size: 1}),
			fromOne(header{Kind: engine.KindInquiry, Scope: context | 1}),
		})[1])
	}
	if kept := (heap() - before) / contexts; kept > 16 {
		t.Errorf("each context has left %d bytes", kept)
	}
}

// A trio is three ranks on mock links, each of which a test can end at one end alone.
type trio [3]*rank

func newTrio(t *testing.T) (ranks trio) {
	for id := range ranks {
		ranks[id] = newRank(t, id)
		t.Cleanup(func() { _ = ranks[id].engine.Close(testjob.Ended()) })
	}
	for _, r := range ranks {
		for id, other := range ranks {
			r.locked(func() { r.mesh.links[id].to = other.mesh })
		}
	}
	return ranks
}

// lose ends a rank's link to another.
func (r *rank) lose(other int, cause error) {
	r.locked(func() {
		r.mesh.links[other].to = nil
		r.mesh.links[other].End(cause)
		r.engine.Poll()
	})
}

// openShrink leaves a rank's handlers to go on with a Shrink of the world.
func (r *rank) openShrink() {
	if c, err := r.world.Shrink(testjob.Ended()); err == nil {
		r.t.Fatalf("Shrink has given rank %d all of %d members", r.engine.Rank(), c.Size())
	}
}

// settle delivers frames for as many turns as any agreement takes.
func (ranks trio) settle() {
	for range 8 {
		for _, r := range ranks {
			r.locked(r.engine.Poll)
		}
	}
}

// Rank 2 alone has lost rank 1, for a reason that it cannot publish.
func TestShrinkNeverReturnsAMemberThatItsCallerKnewToBeDead(t *testing.T) {
	for name, begin := range map[string]func(trio){
		"first call": func(ranks trio) {
			ranks[2].lose(1, transport.ErrEvicted)
			ranks[2].openShrink()
			ranks[0].openShrink()
			ranks[1].openShrink()
		},
		"taken up again": func(ranks trio) {
			ranks[2].openShrink()
			ranks[0].openShrink()
			ranks.settle()
			ranks[2].lose(1, transport.ErrEvicted)
			ranks[2].openShrink()
			ranks[1].openShrink()
		},
	} {
		t.Run(name, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			ranks := newTrio(t)
			begin(ranks)
			ranks.settle()
			ranks[0].lose(1, transport.ErrLost)
			for _, r := range []*rank{ranks[2], ranks[0]} {
				if c := must(r.world.Shrink(ctx)); c.Size() != 2 || c.WorldRank(1) != 2 {
					t.Errorf("rank %d got %d members, the second being rank %d", r.engine.Rank(), c.Size(), c.WorldRank(1))
				}
			}
		})
	}
}

// Rank 0's proposal of all three reaches only rank 1, which would carry it through.
func TestShrinkThatIsTakenUpAgainRefusesADeadCoordinatorsProposal(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	ranks := newTrio(t)
	ranks[0].locked(func() { ranks[0].mesh.links[2].to = nil })
	for _, r := range ranks {
		r.openShrink()
	}
	ranks.settle()
	ranks[2].lose(0, transport.ErrEvicted)
	ranks[2].openShrink()
	ranks[1].lose(0, transport.ErrLost)
	for _, r := range []*rank{ranks[2], ranks[1]} {
		if c := must(r.world.Shrink(ctx)); c.Size() != 2 {
			t.Errorf("rank %d got %d members", r.engine.Rank(), c.Size())
		}
	}
}

// Rank 2 acknowledges a proposal that counts it, and frees before rank 1 has answered.
func TestShrinkIsNotRevokedByARankThatItLeavesOut(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	ranks := newTrio(t)
	ranks[1].openShrink()
	ranks[1].locked(func() { // so that its own goroutine does not answer
		ranks[2].openShrink()
		ranks[0].openShrink()
		ranks[0].locked(ranks[0].engine.Poll)
		ranks[2].locked(ranks[2].engine.Poll)
		check(ranks[2].world.Free())
		for range 4 {
			ranks[0].locked(ranks[0].engine.Poll)
		}
	})
	ranks.settle()
	for _, r := range ranks[:2] {
		c := must(r.world.Shrink(ctx))
		ranks.settle()
		if err := proc.Send(ctx, c, c.Rank(), 0, []byte{1}); err != nil || c.Size() != 2 {
			t.Errorf("rank %d got %d members, and a send gave %v", r.engine.Rank(), c.Size(), err)
		}
	}
}

// Rank 0's proposal of all three reaches only rank 1, which carries it through after rank 2 has freed.
func TestShrinkIsRevokedByAMemberThatNeverSawItsProposal(t *testing.T) {
	for name, early := range map[string][]int{"after all have called": {0, 1, 2}, "before rank 1 has called": {0, 2}} {
		t.Run(name, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
			defer cancel()
			ranks := newTrio(t)
			ranks[0].locked(func() { ranks[0].mesh.links[2].to = nil })
			for _, id := range early {
				ranks[id].openShrink()
			}
			ranks.settle()
			ranks[2].locked(func() { ranks[2].mesh.links[0].to = nil })
			check(ranks[2].world.Free())
			ranks.settle()
			ranks[1].openShrink()
			ranks.settle()
			ranks[1].lose(0, transport.ErrLost)
			ranks.settle()
			if _, err := proc.Recv[byte](ctx, must(ranks[1].world.Shrink(ctx)), 2, 0, nil); !errors.Is(err, proc.ErrRevoked) {
				t.Errorf("a receive from the rank that never got it ended with %v", err)
			}
		})
	}
}

// Rank 1's error reaches rank 2 ahead of any news from rank 0.
func TestBlameIsBelievedUnlessItsSourceHasBeenCutOff(t *testing.T) {
	for cause, culprit := range map[error]int{transport.ErrEvicted: 1, transport.ErrConceded: 0} {
		ranks := newTrio(t)
		pending := coll.Ibarrier(ranks[1].world)
		ranks[1].lose(0, cause)
		if _, err := pending.Wait(t.Context()); err == nil {
			t.Fatal("a barrier has passed without rank 0")
		}
		ranks.settle()
		err := coll.Barrier(t.Context(), ranks[2].world)
		if gone, ok := errors.AsType[*proc.PeerError](err); !ok || gone.Rank != culprit {
			t.Errorf("after %q, rank 2 got %v", cause, err)
		}
	}
}

// The coordinator has lost rank 1, but it is the coordinator that the others give up.
func TestAgreementLeavesNobodyOutOnOneRanksWord(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	ranks := newTrio(t)
	ranks[0].lose(1, transport.ErrEvicted)
	for _, r := range ranks {
		r.openShrink()
	}
	ranks.settle()
	ranks[1].lose(0, transport.ErrLost)
	ranks[2].lose(0, transport.ErrLost)
	ranks[0].lose(2, transport.ErrEvicted)
	for _, r := range []*rank{ranks[2], ranks[1]} {
		if c := must(r.world.Shrink(ctx)); c.Size() != 2 || c.WorldRank(0) != 1 {
			t.Fatalf("rank %d got %d members, the first being rank %d", r.engine.Rank(), c.Size(), c.WorldRank(0))
		}
	}
	if _, err := ranks[0].world.Shrink(ctx); !errors.Is(err, proc.ErrCanceled) {
		t.Errorf("the rank that is cut off got %v from Shrink", err)
	}
	if ok, err := ranks[0].world.Agree(ctx, true); ok || !errors.Is(err, proc.ErrCanceled) {
		t.Errorf("the rank that is cut off got %t and %v from Agree", ok, err)
	}
}

// Rank 0 reaches only rank 1 before it dies.
func TestRevokeOutlivesTheRankThatCalledIt(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	ranks := newTrio(t)
	pending := proc.Irecv[byte](ranks[2].world, 1, 0, nil)
	ranks[0].locked(func() { ranks[0].mesh.links[2].to = nil })
	check(ranks[0].world.Revoke())
	_ = ranks[0].engine.Close(testjob.Ended())
	ranks[1].locked(ranks[1].engine.Poll) // or its frame is lost with the link
	ranks[1].lose(0, transport.ErrLost)
	if _, err := pending.Wait(ctx); !errors.Is(err, proc.ErrRevoked) {
		t.Errorf("the receive ended with %v", err)
	}
}

func TestALossIsPublishedByARankThatTakesNoPart(t *testing.T) {
	ranks := newTrio(t)
	ranks[2].lose(1, errors.New("a malformed frame"))
	ranks[1].lose(2, transport.ErrEvicted)
	check(ranks[2].world.Free())
	ranks[1].openShrink()
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
	defer cancel()
	if _, err := ranks[0].world.Shrink(ctx); err != nil {
		t.Fatal(err)
	}
}
