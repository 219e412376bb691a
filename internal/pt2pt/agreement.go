package pt2pt

import (
	"bytes"
	"errors"

	"github.com/weft/weft/internal/base/errs"
	"github.com/weft/weft/internal/engine"
	"github.com/weft/weft/internal/transport"
)

// An agreement gives the members of a communicator one result: who took part, and their votes. It
// rests on one fact: if a rank has lost another, then in the end every rank loses one of the two.
//
// The lowest member that takes part coordinates. The others join it, each with its vote and the
// members that it has lost. Once the coordinator has lost those too, it proposes; they acknowledge,
// once they have lost all whom it has; and it commits. So nobody is left out on one rank's word,
// and when any rank has the result, all that remain hold it as a proposal.
//
// If the coordinator goes, the next takes over. If that holds no proposal it may make its own, and
// otherwise it carries through the one that it holds. So a rank that has the result is needed no
// more, and keeps no record. It answers that it is absent, as does one without the communicator.
//
// Handlers take every step, so a rank that has given up waiting still takes part.

type agreementID struct {
	context uint64
	round   uint32 // how many the communicator has had before it
}

// votes are what a member brings to an agreement, or the union of those of several.
type votes uint8

const (
	voteShrink votes = 2 << iota
	voteAgree
	voteNo

	voteCalls = voteShrink | voteAgree
)

// call names the one that a member has made.
func (v votes) call() string {
	if v&voteShrink != 0 {
		return "Shrink"
	}
	return "Agree"
}

// A proposal is a result, along with the members that the coordinator has lost since it was first
// proposed. A join has the same form.
type proposal struct {
	ballot uint64 // how many its coordinator has made
	votes  votes
	roll   roll
}

// A participant is another rank, as one agreement knows it.
type participant struct {
	join         *proposal
	settled      bool      // this rank has lost all whom that names
	offered      *proposal // by it, and not yet answered
	asked        bool      // by this rank
	waits        bool      // for this rank, and must hear if that takes no further part
	absent       bool
	acknowledged uint64 // the latest ballot
	arriving     roll   // the parts so far
}

type agreement struct {
	id      agreementID
	ranks   map[int]*participant // by world rank
	changed engine.Signal

	// These are set once this rank has called.
	comm  *Comm
	vote  votes
	known roll   // the members that had gone by its latest call
	child uint64 // the context that a Shrink makes

	joinedTo *engine.Peer
	held     *proposal
	ballot   uint64 // this rank's latest, as the coordinator
	original bool   // it knows that nobody has committed a result, and so may change it
	decided  bool   // on the proposal that is held
	cutOff   bool   // it decided alone, while the others carry on without it
}

func (ep *Endpoint) agreement(id agreementID) *agreement {
	a := ep.agreements[id]
	if a == nil {
		a = &agreement{id: id, ranks: map[int]*participant{}}
		ep.agreements[id] = a
	}
	return a
}

func (a *agreement) of(p *engine.Peer) *participant {
	if a.ranks[p.Rank] == nil {
		a.ranks[p.Rank] = new(participant)
	}
	return a.ranks[p.Rank]
}

func (a *agreement) isAbsent(p *engine.Peer) bool {
	return a.ranks[p.Rank] != nil && a.ranks[p.Rank].absent
}

// enterAgreement begins this rank's part in c's next agreement, or takes that up again.
func (c *Comm) enterAgreement(vote votes) *agreement {
	a := c.ep.agreement(agreementID{c.context, uint32(c.agreed)})
	if a.comm == nil {
		a.comm, a.vote = c, vote
		if vote&voteShrink != 0 {
			a.child = c.childContext(byShrink, c.agreed, 0)
			c.ep.expected[a.child] = new(creation)
		}
	}
	for rank := range c.Size() {
		if c.Peer(rank).Err() != nil && a.known.of(rank) != lost {
			a.known.mark(rank, lost)
			a.joinedTo = nil // the coordinator must hear of it
		}
	}
	a.advance()
	return a
}

// leaveAgreements follows the retirement of a context, whose communicator may be nil.
func (ep *Endpoint) leaveAgreements(context uint64, c *Comm) {
	round := c.nextAgreement()
	for _, id := range [...]agreementID{{context, round}, {context, round + 1}} {
		if a := ep.agreements[id]; a != nil {
			delete(ep.agreements, id)
			ep.publishLosses(c)
			a.dismiss(ep.Engine)
			a.forgoChild()
		}
	}
}

// publishLosses is for a rank that takes no part in an agreement, whose members may be waiting
// to hear of a loss that only this one can publish. The communicator may be nil.
func (ep *Endpoint) publishLosses(c *Comm) {
	for rank := range ep.peers {
		if c == nil || c.group.Has(rank) {
			ep.peers[rank].Publish()
		}
	}
}

// nextAgreement returns the round that this rank has yet to finish. The communicator may be nil.
func (c *Comm) nextAgreement() uint32 {
	if c == nil {
		return 0
	}
	return uint32(c.agreed)
}

// dismiss tells the ranks that wait for this one that it takes no further part.
func (a *agreement) dismiss(e *engine.Engine) {
	for rank, r := range a.ranks {
		if r.waits && e.Err() == nil {
			a.id.send(e.Peer(rank), stepAbsent, &proposal{})
		}
	}
	a.ranks = nil
}

// forgoChild does not ask whether this rank is a member, which it may never learn.
func (a *agreement) forgoChild() {
	if a.vote&voteShrink != 0 {
		a.comm.forgo(a.child, errs.ErrCanceled)
	}
}

// advance takes the step that is due, if any.
func (a *agreement) advance() {
	c := a.comm
	if c == nil || a.decided {
		return
	}
	var coordinator *engine.Peer
	for rank := range c.Size() {
		if p := c.Peer(rank); p.Err() != nil {
			p.Publish()
			if a.held == nil { // until all have joined, some may be waiting in a collective for this rank
				c.report(c.nextUnstarted(), p.Err())
			}
		} else if coordinator == nil && !a.isAbsent(p) {
			coordinator = p
		}
	}
	if coordinator.Rank == c.ep.Engine.Rank() {
		a.coordinate()
		return
	}
	if a.joinedTo != coordinator {
		a.joinedTo, a.of(coordinator).waits = coordinator, true
		a.id.send(coordinator, stepJoin, &proposal{votes: a.vote, roll: a.known})
	}
	a.consider(coordinator)
}

// consider answers the coordinator's latest proposal, if it can yet.
func (a *agreement) consider(coordinator *engine.Peer) {
	offered := a.of(coordinator).offered
	if offered == nil {
		return
	}
	// A result that differs from the one held here has not been committed, so it can be refused.
	step := stepAcknowledge
	for rank := range a.known.marked() {
		if offered.roll.counts(rank) && (a.held == nil || !a.held.roll.counts(rank)) {
			step = stepRefuse
		}
	}
	if step == stepAcknowledge {
		if !a.hasLost(offered.roll) {
			return
		}
		a.held = offered
	}
	a.of(coordinator).offered = nil
	a.id.send(coordinator, step, &proposal{ballot: offered.ballot})
}

// hasLost reports whether this rank has lost all the members that another has.
func (a *agreement) hasLost(theirs roll) bool {
	for rank, s := range theirs.marked() {
		if rank < a.comm.Size() && s != absent && a.comm.Peer(rank).Err() == nil {
			a.comm.Peer(rank).Watch()
			return false
		}
	}
	return true
}

// others yields the other members that take part.
func (a *agreement) others(yield func(*engine.Peer, *participant) bool) {
	for rank := range a.comm.Size() {
		if p := a.comm.Peer(rank); rank != a.comm.rank && p.Err() == nil && !a.isAbsent(p) && !yield(p, a.of(p)) {
			return
		}
	}
}

func (a *agreement) coordinate() {
	a.joinedTo, a.original = nil, a.original || a.held == nil
	if !a.allHaveJoined() {
		return
	}
	if next := a.nextProposal(); a.ballot == 0 || !bytes.Equal(next.roll, a.held.roll) || next.votes != a.held.votes {
		a.ballot++
		a.held, next.ballot = next, a.ballot
		for p := range a.others {
			a.id.send(p, stepPropose, next)
		}
	}
	for _, r := range a.others {
		if r.acknowledged != a.ballot {
			return
		}
	}
	for p, r := range a.others {
		r.waits = false
		a.id.send(p, stepCommit, &proposal{ballot: a.ballot})
	}
	a.cutOff = a.comm.evicted()
	a.decide()
}

// allHaveJoined asks for the joins that are missing. If the result is still open, it also waits
// for the engine to settle each loss that a member has reported, against one rank or the other.
func (a *agreement) allHaveJoined() bool {
	all := true
	for p, r := range a.others {
		if r.join == nil && !r.asked {
			r.asked = true
			a.id.send(p, stepAsk, &proposal{})
		}
		r.settled = r.settled || all && r.join != nil && a.original && a.hasLost(r.join.roll)
		all = all && r.join != nil && (!a.original || r.settled)
	}
	return all
}

func (a *agreement) nextProposal() *proposal {
	next := &proposal{votes: a.vote}
	if a.original {
		for _, r := range a.others {
			next.votes |= r.join.votes
		}
	} else {
		next.votes, next.roll = a.held.votes, bytes.Clone(a.held.roll)
	}
	for rank := range a.comm.Size() {
		switch p := a.comm.Peer(rank); {
		case a.original && p.Err() != nil:
			next.roll.mark(rank, lost)
		case a.original && a.isAbsent(p):
			next.roll.mark(rank, absent)
		case p.Err() != nil && next.roll.of(rank) == present:
			next.roll.mark(rank, lostSince)
		}
	}
	return next
}

func (a *agreement) decide() {
	e := a.comm.ep.Engine
	a.decided = true
	a.dismiss(e)
	e.Notify(&a.changed)
}

// evicted reports whether the other members have cut this rank off. To such a rank they
// all seem gone, but they carry on without it.
func (c *Comm) evicted() bool {
	for rank := range c.Size() {
		if errors.Is(c.Peer(rank).Err(), transport.ErrEvicted) {
			return c.allOthersGone()
		}
	}
	return false
}
