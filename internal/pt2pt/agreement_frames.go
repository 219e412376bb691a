package pt2pt

import (
	"errors"
	"iter"

	"github.com/weft/weft/internal/engine"
	"github.com/weft/weft/internal/transport"
)

// Agree frame: Scope is the context and ID the round. Code is the step, and Place the ballot.
// The body of a join or a proposal is its roll from byte Size on. Flags holds the votes, and
// marks the last frame of a step.
const (
	stepJoin uint16 = iota
	stepPropose
	stepAcknowledge
	stepCommit
	stepAsk    // the coordinator waits for the receiver's join
	stepRefuse // the proposal counts a member that the sender knew to be gone
	stepAbsent // the sender takes no further part
	agreementSteps
)

const lastPart = 1

// A standing is what a roll says of a member.
type standing byte

const (
	present   standing = iota
	lost               // it has died or left
	absent             // it does not have the communicator
	lostSince          // the result counts it, but the coordinator no longer waits for it
)

// A roll has two bits of standing for each member, up to the last that is not present.
type roll []byte

const standingsPerByte = 4

func (r roll) of(rank int) standing {
	if rank/standingsPerByte >= len(r) {
		return present
	}
	return standing(r[rank/standingsPerByte] >> (rank % standingsPerByte * 2) & 3)
}

// mark changes the standing of a member that is present.
func (r *roll) mark(rank int, s standing) {
	for len(*r) <= rank/standingsPerByte {
		*r = append(*r, 0)
	}
	(*r)[rank/standingsPerByte] |= byte(s) << (rank % standingsPerByte * 2)
}

// counts reports whether a member is in the result.
func (r roll) counts(rank int) bool { return r.of(rank) == present || r.of(rank) == lostSince }

// marked yields the members that are not present.
func (r roll) marked() iter.Seq2[int, standing] {
	return func(yield func(int, standing) bool) {
		for rank := range len(r) * standingsPerByte {
			if s := r.of(rank); s != present && !yield(rank, s) {
				return
			}
		}
	}
}

// first returns the lowest member of a standing, or nobody.
func (r roll) first(want standing) int {
	for rank, s := range r.marked() {
		if s == want {
			return rank
		}
	}
	return nobody
}

// fits reports whether r speaks only of the given number of members.
func (r roll) fits(size int) bool {
	whole, rest := size/standingsPerByte, size%standingsPerByte
	return len(r) <= whole || len(r) == whole+1 && rest > 0 && r[whole]>>(rest*2) == 0
}

func (id agreementID) send(to *engine.Peer, step uint16, p *proposal) {
	h := engine.Header{Kind: engine.KindAgree, Flags: uint8(p.votes), Code: step, ID: id.round, Scope: id.context, Place: p.ballot}
	rest := p.roll
	for n := to.Limits.Frame; len(rest) > n; rest = rest[n:] {
		to.Post(&h, rest[:n], transport.Urgent)
		h.Size += uint64(n)
	}
	h.Flags |= lastPart
	to.Post(&h, rest, transport.Urgent)
}

var errOutOfStep = errors.New("a step that does not fit the agreement")

func (ep *Endpoint) onAgree(from *engine.Peer, h *engine.Header, body []byte) error {
	id, c, size := agreementID{h.Scope, h.ID}, ep.comms[h.Scope], ep.Engine.Size()
	if h.Code >= agreementSteps || h.Scope&collectiveBit != 0 || c != nil && !c.group.Has(from.Rank) {
		return errOutOfStep
	}
	if c != nil {
		size = c.Size()
	}
	// No member can finish a round without this rank, so none is more than one ahead.
	a, opens := ep.agreements[id], h.Code == stepJoin || h.Code == stepAsk
	if ep.lacks(id.context) || c != nil && c.freed && !c.agreeing || id.round-c.nextAgreement() > 1 || a != nil && a.decided {
		if opens && h.Flags&lastPart != 0 {
			ep.publishLosses(c)
			ep.repeatForgoing(id, from)
			id.send(from, stepAbsent, &proposal{})
		}
		return nil
	}
	if !opens && a == nil {
		return nil // it has crossed this rank's word that it is absent
	}
	if !opens && h.Code != stepAbsent && a.comm == nil {
		return errOutOfStep
	}
	a = ep.agreement(id)
	r := a.of(from)
	got := &proposal{h.Place, votes(h.Flags) & (voteCalls | voteNo), append(r.arriving, body...)}
	if h.Size != uint64(len(r.arriving)) || !got.roll.fits(size) {
		return errOutOfStep
	}
	r.arriving = got.roll
	if h.Flags&lastPart != 0 {
		r.arriving = nil
		a.take(from, h.Code, got)
	}
	return nil
}

// repeatForgoing tells a member that this rank has given up what a Shrink makes. The member
// will have dropped that news if it came before its own call.
func (ep *Endpoint) repeatForgoing(id agreementID, to *engine.Peer) {
	if c := ep.commOf(id.context | collectiveBit); c != nil {
		child := c.childContext(byShrink, uint64(id.round), 0)
		if vs := ep.collectiveErrors[child|collectiveBit]; vs != nil && vs.revoked != nil {
			vs.revoked.send(to, child)
		}
	}
}

// take applies a step that has arrived whole.
func (a *agreement) take(from *engine.Peer, step uint16, got *proposal) {
	switch r := a.of(from); step {
	case stepJoin:
		r.join, r.settled, r.waits = got, false, true
	case stepAsk:
		r.waits = true
	case stepPropose:
		r.offered = got
	case stepAcknowledge:
		r.acknowledged = got.ballot
	case stepRefuse:
		// A member that refuses has never held this result, so no coordinator has committed it.
		a.original = a.original || a.ballot != 0
	case stepAbsent:
		r.absent, r.waits = true, false
	case stepCommit:
		if from == a.joinedTo && a.held != nil && a.held.ballot == got.ballot {
			r.waits = false
			a.decide()
		}
	}
	a.advance()
}
