// Package pt2pt matches messages to receives.
//
// A short message goes at once (eager), if the sender holds credit for the room
// that it would take should it arrive before its receive. Any other is offered,
// and flows only when a receive accepts it (rendezvous). So the receiver can
// always read on, and its memory is bounded by the credit that it grants.
//
// Frames, by kind:
//
//	Eager     Scope: context. Place: tag and signature. The body is the message.
//	Offer     The same, but ID is the flow to come, and Size the message's. If the
//	          message would have an ID, that is the body.
//	Accept    ID: the offer. Size: how much of it the receive has room for.
//	Withdraw  ID: an offer, accepted or not, that will not be completed.
//	Credit    Size: the credit returned.
//
// All state is guarded by the engine's lock. Methods of Comm and Request take it
// themselves unless their comments say otherwise.
package pt2pt

import (
	"maps"
	"slices"

	"github.com/weft/weft/internal/base/errs"
	"github.com/weft/weft/internal/base/pool"
	"github.com/weft/weft/internal/bootstrap/settings"
	"github.com/weft/weft/internal/elem"
	"github.com/weft/weft/internal/engine"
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
	// ShmDir is the folder for boards.
	ShmDir string

	restrictions elem.Restrictions // those that matter in this job
	requests
	peers       []peerState // by world rank
	terms       Terms
	postedToAny postedQueue
	posts       uint64 // how many receives have ever been posted
	unexpected  unexpectedSet
	probes      []*op
	blocks      *Blocks
	spare       pool.Spares[op]
	offerBody   [idBytes]byte // here, it does not escape to the heap
	anyDone     engine.Signal // a Request has completed

	communicators
}

// peerState is the point-to-point state for one peer.
type peerState struct {
	*engine.Peer
	ep         *Endpoint
	eagerBytes int
	credit     int // that this rank may still spend on the peer
	spent      int // that the peer has spent on this rank
	freed      int // the part of spent that is free again, and not yet returned
	returnAt   int // how much of that is returned at a time

	sentCount, arrivedCount int64

	posted postedQueue
	inbox  *ring.Reader // of a neighbour
	outbox *ring.Writer

	sends    map[uint32]*op      // offered to it, by ID
	receives map[uint32]*op      // accepted from it
	offers   map[uint32]*message // from it, and unmatched
}

// TermsFor returns the terms that a rank with the given blocks can offer.
func TermsFor(s *settings.Settings, blocks *Blocks) Terms {
	return Terms{EagerBytes: s.EagerBytes, Credit: blocks.capacity() / s.Size}
}

// New adds point-to-point messages to an engine that has not started. It takes
// over the blocks. Terms has an entry for each rank, and mixedWords says that the
// job has both 32- and 64-bit ranks.
func New(e *engine.Engine, blocks *Blocks, terms []Terms, mixedWords bool) *Endpoint {
	ep := &Endpoint{Engine: e, blocks: blocks, terms: terms[e.Rank()], peers: make([]peerState, e.Size()), restrictions: elem.Invalid}
	ep.initRequests()
	if mixedWords {
		ep.restrictions |= elem.WordSized
	}
	ep.initCommunicators()
	for rank := range ep.peers {
		peer := e.Peer(rank)
		ep.peers[rank] = peerState{
			Peer:       peer,
			ep:         ep,
			eagerBytes: min(ep.terms.EagerBytes, terms[rank].EagerBytes, peer.Limits.Eager),
			returnAt:   ep.terms.Credit / 4,
			credit:     terms[rank].Credit,
		}
		if p := &ep.peers[rank]; p.Neighbour {
			p.inbox, p.outbox = peer.Rings(p)
		}
	}
	e.Handle(engine.KindEager, ep.onEager)
	e.Handle(engine.KindOffer, ep.onOffer)
	e.Handle(engine.KindAccept, ep.onAccept)
	e.Handle(engine.KindWithdraw, ep.onWithdraw)
	e.Handle(engine.KindCredit, ep.onCredit)
	e.Join((*layer)(ep))
	return ep
}

// layer is the endpoint as the engine sees it.
type layer Endpoint

func (l *layer) PeerGone(peer *engine.Peer) {
	ep, p := (*Endpoint)(l), &l.peers[peer.Rank]
	p.abandon(peer.Err())
	for _, m := range p.offers {
		ep.forget(m)
	}
	var told []*Comm
	for _, op := range ep.waiting() {
		switch c := op.comm; {
		case op.peer == p:
			op.abandon(peer.Err())
		case op.peer != nil || !c.group.Has(peer.Rank):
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
}

func (l *layer) Closing() {
	ep := (*Endpoint)(l)
	for rank := range ep.peers {
		ep.peers[rank].abandon(errs.ErrClosed)
	}
	for _, op := range ep.waiting() {
		op.abandon(errs.ErrClosed)
	}
	ep.closeCommunicators()
	ep.unexpected = unexpectedSet{}
	ep.blocks.Close()
}

// waiting returns the receives and probes that have no message yet.
func (ep *Endpoint) waiting() []*op {
	ops := ep.postedToAny.appendTo(nil)
	for rank := range ep.peers {
		ops = ep.peers[rank].posted.appendTo(ops)
	}
	return append(ops, ep.probes...)
}

// abandon fails the transfers under way with a peer.
func (p *peerState) abandon(cause error) {
	p.eagerBytes = -1 // so that trySend needs no check of its own
	for _, owner := range p.DequeueAll() {
		owner.(*op).finish(cause)
	}
	for _, op := range p.rendezvous() {
		op.abandon(cause)
	}
}

// rendezvous returns the sends that have been offered to a peer, and the receives accepted from it.
func (p *peerState) rendezvous() []*op {
	return slices.AppendSeq(slices.Collect(maps.Values(p.sends)), maps.Values(p.receives))
}

// abandonTransfers fails the program's own sends, receives and probes that are pending on c.
func (c *Comm) abandonTransfers(cause error) {
	ops := c.ep.waiting()
	for rank := range c.Size() {
		ops = append(ops, c.member(rank).rendezvous()...)
	}
	for _, o := range ops {
		if o.comm == c && o.call == nil {
			o.abandon(cause)
		}
	}
}
