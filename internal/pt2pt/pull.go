package pt2pt

import (
	"errors"

	"github.com/weft/weft/internal/engine"
	"github.com/weft/weft/internal/transport/onecopy"
	"github.com/weft/weft/shm"
)

// The ID of an offer to a neighbour may be a ticket. The receiver can then pull the message from the
// sender's memory, and refuse the offer as taken. It may always accept it instead.

const (
	// So much is copied before the rings are read again, which is sooner than a peer would
	// knock. The kernel's copy has too high a fixed cost for that.
	mappedPullBytes = 128 << 10
	kernelPullBytes = 1 << 20

	// minKernelBytes is the length from which the kernel's copy repays its system call.
	minKernelBytes = 16 << 10

	// Of so many messages that the kernel could copy between distant processors, one goes through
	// the ring, whose writer thereby learns whether they are still distant.
	ringTrialPeriod = 16
)

// pulling is an endpoint's part in that.
type pulling struct {
	allocator    onecopy.Allocator
	tickets      *onecopy.Sender   // nil if there are no neighbours
	mappings     *onecopy.Mappings // likewise
	exposed      int               // how many sends have tickets
	distantPulls uint
}

// joinSlots readies the pulls between this rank and a neighbour.
func (p *peerState) joinSlots() {
	ep := p.ep
	own, theirs := p.Slots()
	if ep.tickets == nil {
		ep.tickets, ep.mappings = onecopy.NewSender(own, &ep.allocator), onecopy.NewMappings(ep.ShmDir)
	}
	p.puller = onecopy.NewReceiver(theirs, ep.mappings)
}

// Tickets returns what gives those out, for another layer. It is nil if there are no neighbours.
func (ep *Endpoint) Tickets() *onecopy.Sender { return ep.tickets }

// Puller returns what copies from a world rank, or nil if that is no neighbour.
func (ep *Endpoint) Puller(rank int) *onecopy.Receiver { return ep.peers[rank].puller }

// expose gives a send a ticket, if it can use one and there is one.
func (o *op) expose(p *peerState) onecopy.Ticket {
	if p.puller == nil || o.buf.Len() <= p.eagerBytes || o.buf.Scattered() {
		return 0
	}
	ticket := o.ep.tickets.Expose(o.buf.Mem, p.Rank)
	if ticket != 0 {
		o.extend()
		o.ticket, o.ep.exposed = ticket, o.ep.exposed+1
	}
	return ticket
}

func (o *op) hasTicket() bool { return o.extension != nil && o.ticket != 0 }

// retract ends a send's ticket, if it has one, and reports whether its message has been taken.
func (o *op) retract() (taken bool) {
	if !o.hasTicket() {
		return false
	}
	taken = o.ep.tickets.Retract(o.ticket)
	o.ticket, o.ep.exposed = 0, o.ep.exposed-1
	return taken
}

// isPullable reports whether a message has a ticket that its sender has not retracted.
func (l *label) isPullable() bool { return l.ticket != 0 && l.from.puller.Holds(l.ticket) }

// startPull reports whether the flow may be pulled, which is then left to the next poll. The
// program may be about to offer a message of its own, which the peer can pull meanwhile.
func (in *inbound) startPull() bool {
	if in.ticket == 0 {
		return false
	}
	p := in.from
	in.way = p.puller.Way(in.ticket, &in.flow.Data)
	switch {
	case in.way == onecopy.NoWay:
		in.pulling = false
	case in.way == onecopy.Mapped || p.ep.AlwaysPull:
		in.pulling = true
	case in.flow.Size >= minKernelBytes:
		in.pulling = in.way == onecopy.FromHugePages || p.outbox.Bypasses() || p.ep.Engine.Oversubscribed()
		if p.ep.sendersAreBusy() {
			p.puller.WishForHugePages(in.ticket)
		}
	}
	if in.pulling {
		p.ScheduleLater(in)
	}
	return in.pulling
}

// sendersAreBusy reports whether a sender probably lacks a processor, or has something else to
// copy. Otherwise the two copies through a ring overlap.
func (ep *Endpoint) sendersAreBusy() bool { return ep.exposed > 0 || ep.Engine.Oversubscribed() }

// worthPulling weighs the kernel's copy. From small pages it takes longer than both of those
// through a ring, if they overlap, on processors that share a cache.
func (in *inbound) worthPulling() bool {
	ep := in.from.ep
	switch {
	case in.way == onecopy.Mapped || ep.AlwaysPull || ep.Engine.Oversubscribed():
		return true
	case in.way == onecopy.FromHugePages:
		return ep.sendersAreBusy()
	}
	ep.distantPulls++
	return ep.sendersAreBusy() && ep.distantPulls%ringTrialPeriod != 0
}

// Pump implements engine.Sender.
func (in *inbound) Pump(*engine.Peer) engine.Pumped {
	p, f := in.from, &in.flow
	n := min(f.Size-f.Received, mappedPullBytes)
	if in.way != onecopy.Mapped {
		n = min(f.Size-f.Received, kernelPullBytes)
	}
	p.ep.Engine.BeforeCopy(n)
	copied := (f.Received > 0 || in.worthPulling()) && p.puller.Copy(in.ticket, &f.Data, f.Received, n)
	f.Received += n
	if copied && f.Received < f.Size {
		return engine.Yielded
	}
	in.pulling = false
	offerStands := in.diverted && int64(f.Size) < in.size
	if copied && (offerStands || in.take()) {
		p.ReceivedInline(f.Size)
		in.Flowed()
	} else {
		f.Received = 0
		in.askForFlow() // if the sender has given up or gone, the news of that follows
	}
	return engine.Finished
}

// take completes the send, unless that has been withdrawn.
func (in *inbound) take() bool {
	in.taken = in.from.puller.Take(in.ticket)
	if in.taken { // not urgent, since only a caller that waits needs it, and the scope wakes that
		in.from.Post(&engine.Header{Kind: engine.KindRefuse, Code: uint16(allTaken), ID: in.id, Scope: in.envelope.context}, nil, 0)
	}
	return in.taken
}

// stopPull drops the rest of a message. Its send ends as if that had flowed.
func (in *inbound) stopPull() {
	in.from.Unschedule(in)
	if in.from.Err() == nil && in.from.ep.Engine.Err() == nil {
		in.take()
	}
}

func (ep *Endpoint) onFreed(from *engine.Peer, _ *engine.Header, body []byte) error {
	if !from.Neighbour || len(body) != len(shm.Token{}) {
		return errors.New("it frees what cannot have been mapped")
	}
	ep.mappings.Forget(shm.Token(body))
	return nil
}
