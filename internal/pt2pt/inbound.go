package pt2pt

import (
	"errors"
	"time"

	"github.com/weft/weft/internal/base/errs"
	"github.com/weft/weft/internal/elem"
	"github.com/weft/weft/internal/engine"
	"github.com/weft/weft/internal/transport"
	"github.com/weft/weft/internal/transport/onecopy"
)

// An inbound is the flow of a message that has been accepted.
//
// Its receive may give up when the send has already succeeded, with the data in the link. So
// the flow goes on into memory of its own, and the message waits for a receive again. If the
// flow is only part of the message, the send is still pending, and is accepted anew after it.
type inbound struct {
	label
	flow     engine.Inflow
	diverted bool // the flow's memory is its own
	pulling  bool // this rank copies it (pull.go)
	way      onecopy.Way
	taken    bool // and has told its sender that it is done

	op     *op      // the receive, if there is one
	wanted int      // the bytes that it takes
	held   *message // otherwise
}

// accept asks for n bytes of an offered message, after which o ends with err.
func (o *op) accept(m *label, n int, err error) {
	p, in := m.from, o.ep.spareInbounds.GetOrNew()
	in.label, in.flow = *m, engine.Inflow{ID: m.id, Message: true, Data: o.buf, Size: n, Owner: in}
	in.attach(o, n, err)
	p.receives.Put(m.id, in)
	if !in.startPull() {
		in.askForFlow()
	}
}

func (in *inbound) askForFlow() {
	p := in.from
	in.ticket = 0 // its sender retracts that
	p.Expect(&in.flow)
	p.Post(&engine.Header{Kind: engine.KindAccept, ID: in.id, Size: uint64(in.flow.Size)}, nil, transport.Urgent|transport.Mergeable)
}

// attach has a receive wait for the flow, take n bytes of the message, and end with err.
func (in *inbound) attach(o *op, n int, err error) {
	in.op, in.wanted, in.held = o, n, nil
	o.stage, o.id, o.err, o.node.Value.key.source = receiving, in.id, err, int32(in.from.Rank)
}

// inbound returns the flow of an op that is receiving.
func (o *op) inbound() *inbound { return o.ep.peers[o.node.Value.key.source].receives.Get(o.id) }

// Flowed implements engine.FlowOwner.
func (in *inbound) Flowed() {
	was := *in
	in.end()
	p, o, m := was.from, was.op, was.held
	switch inPart := int64(was.flow.Size) < was.size; {
	case was.diverted && inPart && o == nil:
		m.form, m.ticket = offer, was.ticket
		p.offers.Put(m.id, m)
		return
	case was.diverted && inPart:
		was.form = offer
		o.accept(&was.label, was.wanted, o.err)
		return
	case o == nil:
		m.form, m.body = saved, was.flow.Data.Mem
	case was.diverted:
		o.buf.Unpack(was.flow.Data.Mem[:was.wanted], 0)
	case inPart && o.call == nil && !was.taken:
		p.refuse(was.id, allTaken)
	}
	p.arrivedCount++
	if o != nil {
		o.finish(o.err)
	}
}

// end drops what is left of the flow, and recycles the record.
func (in *inbound) end() {
	p := in.from
	if in.pulling {
		in.stopPull()
	}
	p.Ignore(&in.flow)
	p.receives.Delete(in.id)
	*in = inbound{}
	p.ep.spareInbounds.Put(in)
}

// fail ends a flow that its sender will not complete.
func (in *inbound) fail(cause error) {
	if in.op != nil {
		in.op.abandon(cause)
	} else {
		in.from.ep.forget(in.held)
	}
}

// dropFlow ends the flow, if any, of a message that no receive has.
func (l *label) dropFlow() {
	if l.form == arriving {
		l.from.receives.Get(l.id).end()
	}
}

// refuse ends the send, if that may be pending, of a user's message whose communicator is
// freed. Any other ends with its call, or with the news that its communicator is revoked.
func (l *label) refuse(reason error) {
	if errors.Is(reason, errs.ErrRevoked) {
		l.from.ep.checker.accountFor(l.from, l.serial)
	} else if l.form != eager && l.form != saved && l.envelope.context&collectiveBit == 0 {
		l.from.refuse(l.id, commFreed)
	}
}

func (p *peerState) refuse(id uint32, why refusal) {
	if p.ep.Engine.Err() == nil { // or else the goodbye says it all
		p.Post(&engine.Header{Kind: engine.KindRefuse, Code: uint16(why), ID: id}, nil, transport.Urgent)
	}
}

// lingerTime is how long a matched receive outlives its context with no data.
const lingerTime = time.Second

// linger lets a matched receive go on for as long as data comes. Failing that it ends
// with the cause, and leaves its message for another.
func (o *op) linger(cause error) {
	over := o.ep.Engine.Linger(&o.finished, lingerTime, func() (int64, bool) {
		if o.stage == done {
			return 0, true
		}
		return int64(o.inbound().flow.Received), false
	})
	if !over {
		o.inbound().giveBack()
		o.status = Status{}
		o.finish(cause)
	}
}

// giveBack parts the flow from its receive, whose buffer is not touched again.
func (in *inbound) giveBack() {
	if f := &in.flow; !in.diverted {
		mem := make([]byte, f.Size)
		if f.Received > 0 {
			f.Data.Pack(mem[:f.Received], 0)
		}
		f.Data, in.diverted = elem.Raw(mem), true
	}
	in.op, in.form = nil, arriving
	if m := in.from.ep.arrive(new(in.label), nil); m != nil {
		in.held = m
	}
}
