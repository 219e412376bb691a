package pt2pt

import (
	"errors"
	"iter"
	"math"
	"slices"
	"time"

	"github.com/weft/weft/internal/engine"
	"github.com/weft/weft/internal/transport"
)

// This file is the receiver's half of credit, and starved.go the sender's.

// messageOverhead is the credit that a message costs besides its body, so that
// credit also bounds the number of records.
const messageOverhead = 128

func charge(size int) int { return size + messageOverhead }

// answerFlag marks the Credit frame that ends all of a peer's demands.
const answerFlag = 1

// answerTime is how long a starved peer's credit is held back once it is enough. A receiver
// that is working through the peer's messages catches up meanwhile, and takes the next ones
// straight from the link. With credit sooner, the peer would keep it behind for good.
const answerTime = time.Millisecond

// demands are a peer's unanswered Starved frames.
type demands struct {
	byLine [maxLines]demand
	answer peerTimer // which runs once enough has been freed
}

type demand struct {
	open      bool
	context   uint64
	solicited tagSet
}

// freeCredit frees the credit of a consumed message.
func (p *peerState) freeCredit(size int) {
	p.freed += charge(size)
	if p.freed >= p.returnAt {
		p.freedEnough()
	}
}

// creditBatch is how much credit goes back at a time, so that few frames carry it and the
// sender seldom runs dry.
func (ep *Endpoint) creditBatch() int { return ep.terms.Credit / 4 }

// freedEnough returns credit, or has that done soon if the peer is starved and its messages wait.
func (p *peerState) freedEnough() {
	if !p.demanding || p.freed == p.spent {
		p.returnCredit()
		return
	}
	p.returnAt = p.spent
	p.demands.answer.start(p, answerTime, (*peerState).returnCredit)
}

func (p *peerState) returnCredit() {
	h, flags := engine.Header{Kind: engine.KindCredit, Size: uint64(p.freed)}, transport.Mergeable
	if p.clearDemands() {
		h.Flags, flags = answerFlag, transport.Urgent
	}
	p.Post(&h, nil, flags)
	p.spent, p.freed = p.spent-p.freed, 0
}

// clearDemands forgets the peer's demands, and reports whether it had any.
func (p *peerState) clearDemands() bool {
	if !p.demanding {
		return false
	}
	ep := p.ep
	i := slices.Index(ep.starved, p)
	ep.starved = slices.Delete(ep.starved, i, i+1)
	p.demands.answer.stop()
	p.demands.byLine, p.demanding, p.returnAt = [maxLines]demand{}, false, ep.creditBatch()
	return true
}

func (ep *Endpoint) onStarved(from *engine.Peer, h *engine.Header, _ []byte) error {
	if h.ID >= maxLines || h.Size > uint64(ep.terms.Credit) || h.Scope&collectiveBit != 0 {
		return errors.New("an impossible demand for credit")
	}
	p := &ep.peers[from.Rank]
	if p.demands == nil {
		p.demands = new(demands)
	}
	if !p.demanding {
		p.demanding, ep.starved = true, append(ep.starved, p)
	}
	p.demands.byLine[h.ID] = demand{open: true, context: h.Scope}
	// Even if enough is on its way there must be an answer, since only that is urgent.
	p.returnAt = min(p.returnAt, int(h.Size)-(ep.terms.Credit-p.spent))
	if p.freed >= p.returnAt || p.demands.answer.running {
		p.freedEnough()
		return nil
	}
	p.solicit(h.Scope, p.awaitedTags(h.Scope))
	p.solicitUnwanted()
	return nil
}

// maxSurveyed is how many waiting receives are looked at for one demand. With more, every
// tag is taken to be awaited.
const maxSurveyed = 1024

// awaitedTags returns the tags for which receives and probes in a context wait on the peer.
func (p *peerState) awaitedTags(context uint64) (tags tagSet) {
	surveyed := 0
	for _, ops := range [...]iter.Seq[*op]{p.posted.all(), p.ep.postedToAny.all(), p.ep.probes.all()} {
		for o := range ops {
			if v := o.node.Value.key; v.context == context && (v.source == AnySource || int(v.source) == p.Rank) {
				tags.add(o.tag)
			}
			surveyed++
			if surveyed > maxSurveyed {
				return tagsOf(AnyTag)
			}
		}
	}
	return tags
}

// solicit tells the starved peers that may have o's message that it has found none here.
func (o *op) solicit() {
	context := o.node.Value.key.context
	if p := o.peer(); p != nil {
		p.solicit(context, tagsOf(o.tag))
		return
	}
	for _, p := range slices.Backward(o.ep.starved) { // one that is answered leaves
		p.solicit(context, tagsOf(o.tag))
	}
}

// solicit has the peer offer the messages with the given tags, if they wait for credit. If
// there is credit to give, it gets that instead.
func (p *peerState) solicit(context uint64, tags tagSet) {
	if !p.demanding {
		return
	}
	for i := range p.demands.byLine {
		if d := &p.demands.byLine[i]; d.open && d.context == context && d.solicited.join(tags) {
			if p.demands.answer.running {
				p.returnCredit()
				return
			}
			p.ep.solicitBody = tags
			p.Post(&engine.Header{Kind: engine.KindSolicit, Scope: context}, p.ep.solicitBody[:], transport.Urgent)
		}
	}
}

// solicitUnwanted has the peer offer the messages that wait for credit only to be refused.
func (p *peerState) solicitUnwanted() {
	for i := range p.demands.byLine {
		if d := &p.demands.byLine[i]; d.open && p.ep.unwanted(envelope{context: d.context, source: int32(p.Rank)}) != nil {
			p.solicit(d.context, tagsOf(AnyTag))
		}
	}
}

func (ep *Endpoint) onCredit(from *engine.Peer, h *engine.Header, _ []byte) error {
	p := &ep.peers[from.Rank]
	if h.Size > uint64(math.MaxInt32-1-p.credit) {
		return errors.New("more credit than any rank grants")
	}
	p.refill(int(h.Size), h.Flags&answerFlag != 0)
	return nil
}

// Credit is the state of the credit between a rank and one peer. With no frame on its way,
// what one has Left and what the other has Held and Freed add up to the other's Grant.
type Credit struct {
	Left  int // that this rank may still spend on the peer
	Grant int // that this rank gives the peer
	Held  int // of that, by messages that wait here
	Freed int // of that, and not yet returned
}

// Credit returns the state of the credit with a world rank. The lock is held.
func (ep *Endpoint) Credit(rank int) Credit {
	p := &ep.peers[rank]
	return Credit{Left: p.credit, Grant: ep.terms.Credit, Held: p.spent - p.freed, Freed: p.freed}
}
