package pt2pt

import (
	"github.com/weft/weft/internal/base/callsite"
	"github.com/weft/weft/internal/elem"
	"github.com/weft/weft/internal/profile"
)

// A rank may be observed by a profile, by the checking mode (check.go), or by both. Every transfer
// of its program then has an op, so the inline paths need not know of either. This file has what
// ops and requests tell them.
//
// Both ends number the program's messages between two ranks in the order of their stream, and so
// agree on which is which with nothing added to the wire.

// Observers are what watches a rank's calls.
type Observers struct {
	Profile *profile.Recorder // or nil
	Check   bool
}

// observers is an endpoint's part in that.
type observers struct {
	Profile  *profile.Recorder // or nil
	checker  *checker          // or nil
	observed bool              // by either
}

// Observed reports whether anything watches the rank's calls. It needs no lock.
func (ep *Endpoint) Observed() bool { return ep.observed }

// An observation is what an op keeps for the observers.
type observation struct {
	event  profile.Ref
	site   *callsite.Site // if the rank is checked
	source *peerState     // of a receive that has its message
}

func (o *op) observation() *observation {
	o.extend()
	if o.seen == nil {
		o.seen = new(observation)
	}
	return o.seen
}

// beginCall is for the call that an op belongs to, before the op starts.
func (o *op) beginCall() *profile.Span {
	if !o.ep.observed {
		return nil
	}
	return o.beginObservedCall()
}

func (o *op) beginObservedCall() *profile.Span {
	kind := profile.Send
	if o.verb >= probe {
		kind = profile.Probe
	} else if o.verb >= recv {
		kind = profile.Receive
	}
	span := o.ep.Profile.Begin(kind, profile.Whole)
	o.observeStart(span.Operation())
	return span
}

func (o *op) observeStart(event profile.Ref) {
	seen, peer := o.observation(), profile.NoPeer
	*seen = observation{event: event}
	if o.comm.CheckRank(o.rank) == nil {
		peer = o.comm.group.World(o.rank)
	}
	event.Address(o.comm.context, peer, max(o.tag, -1))
	if k := o.ep.checker; k != nil {
		seen.site = k.sites.Here()
		switch {
		case o.request == nil || o.rank == Null:
		case o.verb >= recv:
			k.watch(o.request, k.newFlight(elem.Buffer{}, o.buf))
		default:
			k.watch(o.request, k.newFlight(o.buf, elem.Buffer{}))
		}
	}
}

// observeSent follows the sending of a message, or of its offer.
func (o *op) observeSent(p *peerState, eager bool) {
	if o.ep.observed && o.call == nil {
		o.numberSent(p, eager)
	}
}

func (o *op) numberSent(p *peerState, eager bool) {
	p.numberedOut++
	o.seen.event.Number(p.numberedOut)
	if k := o.ep.checker; k != nil {
		k.sent(o, p, eager)
	}
}

// numberArrival returns the number of a message that has just come, or zero if it has none.
func (p *peerState) numberArrival(context uint64) uint64 {
	if !p.ep.observed || context&collectiveBit != 0 {
		return 0
	}
	p.numberedIn++
	return p.numberedIn
}

// observeMatch is for a receive that has found a numbered message.
func (o *op) observeMatch(p *peerState, number uint64) {
	o.seen.source = p
	o.seen.event.Address(o.comm.context, p.Rank, o.status.Tag)
	o.seen.event.Number(number)
	if k := o.ep.checker; k != nil {
		k.matched(o.request)
		k.accountFor(p, number)
	}
}

// observeFind is for a probe that has found a message.
func (o *op) observeFind(m *label) {
	if m.serial != 0 {
		o.seen.event.Address(o.comm.context, m.from.Rank, o.status.Tag)
		o.seen.event.Number(m.serial)
	}
}

// observeEnd precedes the end of any op.
func (o *op) observeEnd() {
	if o.call != nil || o.extension == nil || o.seen == nil {
		return
	}
	switch event := o.seen.event; {
	case o.seen.source != nil:
		event.Count(o.status.Bytes)
	case o.verb != foreign && o.verb < recv && o.err == nil && o.rank != Null:
		event.Count(int64(o.buf.Len()))
		event.Moved(o.comm.group.World(o.rank), profile.Traffic{Sent: int64(o.buf.Len())})
	}
	o.seen.event.Done(o.err)
	*o.seen = observation{}
	if k := o.ep.checker; k != nil && o.request != nil {
		k.completed(o.request, o.err)
	}
}

// profiled returns the endpoint of some requests if it has a profile, and otherwise nil.
func profiled(reqs ...*Request) *Endpoint {
	for _, r := range reqs {
		if r != nil {
			if ep := r.load().ep; ep != nil && ep.Profile != nil {
				return ep
			}
			break
		}
	}
	return nil
}

// beginWaiting is for a call that waits for requests, or tests them. Like endWaiting, it takes the lock itself.
func (ep *Endpoint) beginWaiting() *profile.Span {
	ep.Engine.Lock()
	span := ep.Profile.Begin(profile.Wait, profile.Whole)
	ep.Engine.Unlock()
	return span
}

func (ep *Endpoint) endWaiting(span *profile.Span) {
	ep.Engine.Lock()
	span.End()
	ep.Engine.Unlock()
}
