// Package pt2pt matches messages to receives.
//
// A short message goes at once (eager), if the sender holds credit for the room
// that it would take should it arrive before its receive. Otherwise it waits for credit
// (starved.go). Any other is offered, and flows only when a receive accepts it
// (rendezvous). So the receiver can always read on, and its memory is bounded by the
// credit that it grants.
//
// Frames, by kind:
//
//	Eager     Scope: context. Place: tag and signature. The body is the message.
//	Offer     The same, but ID is the flow to come, and Size the message's. If the
//	          message would have an ID, that is the body.
//	Accept    ID: the offer. Size: how much of it the receive has room for. If that is
//	          only part of a user's message, the offer stands after the flow.
//	Refuse    ID: an offer that is wanted no more. Code: the refusal.
//	Withdraw  ID: an offer, accepted or not, that will not be completed.
//	Credit    Size: the credit returned. Flags: 1 if it answers Starved.
//	Starved   Scope: a context whose sends wait for credit. ID: their line. Size: the
//	          credit that would let one go.
//	Solicit   Scope: such a context. The body is the set of tags that receives wait for.
//	Freed     The body is the token of an allocation that tickets have named.
//	Check     See check.go.
//
// All state is guarded by the engine's lock. Methods of Comm and Request take it
// themselves unless their comments say otherwise.
package pt2pt

import (
	"slices"

	"github.com/weft/weft/internal/base/errs"
	"github.com/weft/weft/internal/base/idmap"
	"github.com/weft/weft/internal/base/list"
	"github.com/weft/weft/internal/base/pool"
	"github.com/weft/weft/internal/bootstrap/settings"
	"github.com/weft/weft/internal/elem"
	"github.com/weft/weft/internal/engine"
	"github.com/weft/weft/internal/transport/onecopy"
	"github.com/weft/weft/internal/transport/ring"
)

// Terms are what a rank will take from each peer without being asked.
type Terms struct {
	EagerBytes int // in one message
	Credit     int // in all, counting messageOverhead for each
}

// Endpoint is one rank's point-to-point state, shared by its communicators.
type Endpoint struct {
	Engine *engine.Engine

	// HostOf gives, for each world rank, the lowest that shares its memory.
	HostOf []int
	// Oversubscribed says that on every machine of the job, ranks outnumber processors.
	Oversubscribed bool
	// CollectiveBytes, if not zero, replaces every threshold between collective algorithms.
	// Boards are then small and come at once, and so do inquiries.
	CollectiveBytes int
	// AlwaysPull has the kernel copy all that it can, whether or not that is faster.
	AlwaysPull bool
	// ShmDir is the folder for boards and allocations.
	ShmDir string

	restrictions elem.Restrictions // those that matter in this job
	requests
	peers         []peerState // by world rank
	terms         Terms
	postedToAny   postedQueue
	posts         uint64 // how many receives have ever been posted
	unexpected    unexpectedSet
	slowSends     uint32 // how many Isends have needed an op
	arrivals      uint64 // how many messages have been given a label
	probes        index[op]
	starved       []*peerState // those whose requests for credit are unanswered
	blocks        *Blocks
	spare         pool.Spares[op]
	spareInbounds pool.Spares[inbound]
	offerBody     [idBytes]byte // here, these do not escape to the heap
	solicitBody   tagSet
	anyDone       engine.Signal // a Request has completed

	pulling
	communicators

	observers
	membership Membership
}

// peerState is the point-to-point state for one peer.
type peerState struct {
	*engine.Peer
	ep          *Endpoint
	eagerBytes  int
	directBytes int // the same, or -1 while sends wait
	credit      int // that this rank may still spend on the peer
	spent       int // that the peer has spent on this rank
	freed       int // the part of spent that is free again, and not yet returned
	returnAt    int // how much of that is enough to return

	sentCount, arrivedCount int64
	numberedOut, numberedIn uint64 // the program's messages, if it is observed

	posted postedQueue
	inbox  *ring.Reader // of a neighbour
	outbox *ring.Writer
	puller *onecopy.Receiver

	queued list.List[entry[op]] // sends that wait for room in the link
	joined uint8                // counts the sends that have found others waiting
	starvation
	demanding bool     // the peer is among the starved
	demands   *demands // of the peer, from when it is first starved

	sends    index[op]                   // offered to it, by ID
	receives idmap.Map[uint32, *inbound] // accepted from it
	offers   idmap.Map[uint32, *message] // from it, and unmatched
}

// TermsFor returns the terms that a rank with the given blocks can offer.
func TermsFor(s *settings.Settings, blocks *Blocks) Terms {
	return Terms{EagerBytes: s.EagerBytes, Credit: blocks.capacity() / s.Size}
}

// New adds point-to-point messages to an engine that has not started. It takes
// over the blocks. Terms has an entry for each rank, and mixedWords says that the
// job has both 32- and 64-bit ranks.
func New(e *engine.Engine, blocks *Blocks, terms []Terms, mixedWords bool, shmDir string, watching Observers) *Endpoint {
	ep := &Endpoint{Engine: e, ShmDir: shmDir, blocks: blocks, terms: terms[e.Rank()], peers: make([]peerState, e.Size()), restrictions: elem.Invalid}
	ep.initRequests()
	ep.Profile, ep.observed = watching.Profile, watching != Observers{}
	if watching.Check {
		ep.checker = newChecker(ep)
	}
	if mixedWords {
		ep.restrictions |= elem.WordSized
	}
	ep.initCommunicators()
	for rank := range ep.peers {
		peer := e.Peer(rank)
		ep.peers[rank] = peerState{
			Peer:       peer,
			ep:         ep,
			eagerBytes: min(ep.terms.EagerBytes, terms[rank].EagerBytes, peer.Limits.Eager, terms[rank].Credit-messageOverhead),
			returnAt:   ep.creditBatch(),
			credit:     terms[rank].Credit,
		}
		p := &ep.peers[rank]
		p.updateDirect()
		if p.Neighbour {
			p.inbox, p.outbox = peer.Rings(ep.inlineReceiver(p))
			p.joinSlots()
		}
	}
	e.Handle(engine.KindEager, ep.onEager)
	e.Handle(engine.KindOffer, ep.onOffer)
	e.Handle(engine.KindAccept, ep.onAccept)
	e.Handle(engine.KindWithdraw, ep.onWithdraw)
	e.Handle(engine.KindCredit, ep.onCredit)
	e.Handle(engine.KindRefuse, ep.onRefuse)
	e.Handle(engine.KindStarved, ep.onStarved)
	e.Handle(engine.KindSolicit, ep.onSolicit)
	e.Handle(engine.KindFreed, ep.onFreed)
	e.Handle(engine.KindCheck, ep.onCheck)
	e.Join((*layer)(ep))
	return ep
}

// layer is the endpoint as the engine sees it.
type layer Endpoint

func (l *layer) PeerGone(peer *engine.Peer) {
	ep, p := (*Endpoint)(l), &l.peers[peer.Rank]
	p.abandon(peer.Err())
	for _, m := range slices.Collect(p.offers.Values()) {
		ep.forget(m)
	}
	var told []*Comm
	for _, op := range ep.waiting() {
		switch c := op.comm; {
		case op.peer() == p:
			op.abandon(peer.Err())
		case op.peer() != nil || !c.group.Has(peer.Rank):
		case !engine.Left(peer.Err()):
			op.abandon(peer.Err())
			told = append(told, c)
		case c.allOthersGone():
			op.abandon(peer.Err())
		}
	}
	for _, c := range told {
		c.deathsReported = len(ep.Engine.Deaths())
	}
	ep.memberGone(peer)
	if ep.checker != nil {
		ep.checker.peerGone(peer)
	}
}

func (l *layer) Closing() {
	ep := (*Endpoint)(l)
	if ep.checker != nil {
		ep.checker.closing()
	}
	for rank := range ep.peers {
		ep.peers[rank].abandon(errs.ErrClosed)
	}
	for _, op := range ep.waiting() {
		op.abandon(errs.ErrClosed)
	}
	ep.closeCommunicators()
	ep.unexpected = unexpectedSet{}
	for rank := range ep.peers {
		ep.peers[rank].offers = idmap.Map[uint32, *message]{}
	}
	if ep.tickets != nil {
		ep.tickets.Stop()
	}
	ep.allocator.Unlink()
	ep.blocks.Close()
}

// waiting returns the receives and probes that have no message yet.
func (ep *Endpoint) waiting() []*op {
	ops := slices.Collect(ep.postedToAny.all())
	for rank := range ep.peers {
		ops = slices.AppendSeq(ops, ep.peers[rank].posted.all())
	}
	return ep.probes.appendTo(ops)
}

// abandon fails the transfers under way with a peer.
func (p *peerState) abandon(cause error) {
	for _, o := range p.transfers() {
		o.abandon(cause)
	}
	p.eagerBytes, p.directBytes = -1, -1 // so that trySend needs no check of its own
	for _, in := range slices.Collect(p.receives.Values()) {
		in.fail(cause)
	}
	p.Unschedule((*sendQueue)(p))
	p.patience.stop()
	p.quiet.stop()
	p.clearDemands()
	if p.puller != nil {
		p.puller.Close()
	}
}

// transfers returns the pending sends to a peer, and the receives accepted from it.
func (p *peerState) transfers() []*op {
	// Abandoned in this order, none makes way for one that is about to be.
	ops := p.sends.appendTo(appendItems(p.starvedSends(), &p.queued))
	for in := range p.receives.Values() {
		if in.op != nil {
			ops = append(ops, in.op)
		}
	}
	return ops
}

// abandonTransfers fails the program's own sends, receives and probes that are pending on c.
func (c *Comm) abandonTransfers(cause error) {
	ops := c.ep.waiting()
	for rank := range c.Size() {
		ops = append(ops, c.member(rank).transfers()...)
	}
	for _, o := range ops {
		if o.comm == c && o.call == nil {
			o.abandon(cause)
		}
	}
}
