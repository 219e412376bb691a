package pt2pt

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/weft/weft/internal/base/errs"
	"github.com/weft/weft/internal/base/pool"
	"github.com/weft/weft/internal/elem"
	"github.com/weft/weft/internal/engine"
)

// Status describes a message.
type Status struct {
	Source, Tag int
	Count       int
	Bytes       int64
}

// nullStatus describes what comes from Null.
var nullStatus = Status{Source: Null, Tag: AnyTag}

// stage is how far an op has come.
type stage uint8

const (
	starting stage = iota
	queued         // an eager send, in the backlog
	offered        // a send, waiting to be accepted
	sending        // a send, flowing
	posted         // a receive, waiting for a message
	probing
	receiving // a receive, accepted and waiting for the flow
	done
)

// An op is a send, a receive or a probe that is under way. Ops are recycled: by
// the caller that waits for one, or as it completes if it has a Request.
type op struct {
	args
	envelope envelope // what a receive matches
	stage    stage
	status   Status
	err      error // once done; before that, what a receive will report after its flow
	finished engine.Signal
	request  *Request

	node node[op]
	turn uint64 // its place among posted receives

	staged *pool.Buffer // holds buf's memory, if that is a copy
	flows  *flows       // made at the op's first rendezvous, and kept
	next   *op          // among the spare ones
}

// args is what the caller asked for.
type args struct {
	verb      string // such as "Send to"
	comm      *Comm
	call      *Call // if the op is part of a collective
	rank      int
	tag       int
	buf       elem.Buffer
	peerState *peerState // nil for AnySource

	// alloc, if not nil, makes the buffer of a receive once its size is known.
	alloc func(count int) []byte
}

type flows struct {
	out engine.Outflow
	in  engine.Inflow
}

func (ep *Endpoint) newOp(a *args) *op {
	o := ep.spare
	if o == nil {
		o = new(op)
	}
	ep.spare = o.next
	// Field by field, since a block copy would stall on the caller's recent stores.
	o.verb, o.comm, o.call, o.rank, o.tag = a.verb, a.comm, a.call, a.rank, a.tag
	o.buf, o.peerState, o.alloc = a.buf, a.peerState, a.alloc
	o.stage, o.status = starting, Status{}
	return o
}

// collect returns the result of an op that is done, and recycles it.
func (o *op) collect() (Status, error) {
	ep, err := o.comm.ep, o.err
	if err != nil {
		o.err, err = nil, o.wrap(err)
	}
	if o.staged != nil {
		pool.Put(o.staged)
		o.staged = nil
	}
	o.buf.Mem, o.alloc = nil, nil
	o.next, ep.spare = ep.spare, o
	return o.status, err
}

// wrap names the call in an error.
func (a *args) wrap(err error) error {
	return a.comm.Wrap(fmt.Sprintf("%s rank %s with tag %s", a.verb, spell(a.rank), spell(a.tag)), err)
}

// finish completes an op that is in no list any more.
func (o *op) finish(err error) {
	o.stage, o.err = done, err
	if r := o.request; r != nil {
		o.request = nil
		r.Finish(o.collect())
		return
	}
	if o.call != nil {
		o.call.finished(err)
	}
	o.comm.ep.Engine.Notify(&o.finished)
}

// abandon ends an op at whatever stage, with an error unless it is a send that
// is too far on its way. Its buffer is not touched again.
func (o *op) abandon(cause error) {
	ep, p := o.comm.ep, o.peerState
	switch o.stage {
	case queued:
		p.Dequeue(o)
		p.credit += charge(o.buf.Len())
	case sending:
		if p.Err() == nil && !p.Stop(&o.flows.out) {
			return
		}
		fallthrough
	case offered:
		o.withdraw()
	case posted:
		ep.posted.remove(o)
	case probing:
		ep.probes = slices.DeleteFunc(ep.probes, func(other *op) bool { return other == o })
	case receiving:
		p.Ignore(&o.flows.in)
		delete(p.receives, o.flows.in.ID)
		o.status.Count = 0
		o.flows.in = engine.Inflow{}
	case done:
		return
	}
	o.finish(cause)
}

// lingerTime is how long a matched receive outlives its context with no data.
const lingerTime = time.Second

// await waits until the op is done, or ctx has ended and the op has been wound up.
func (o *op) await(ctx context.Context) {
	for e := o.comm.ep.Engine; o.stage != done; {
		if err := e.Wait(ctx, &o.finished); err != nil {
			o.giveUp(err)
		}
	}
}

// giveUp ends an op whose context has. A receive that has matched its message
// goes on for as long as data comes, so that short deadlines lose nothing.
func (o *op) giveUp(cause error) {
	if o.stage != receiving {
		o.abandon(cause)
		return
	}
	in := &o.flows.in
	if !o.comm.ep.Engine.Linger(&o.finished, lingerTime, func() (int64, bool) { return int64(in.Received), o.stage == done }) {
		o.abandon(fmt.Errorf("%w, and the rest of the message did not come: %w", cause, errs.ErrTruncated))
	}
}

// BodySent completes an eager send that had to wait in the backlog.
func (o *op) BodySent() { o.finish(nil) }

// Flowed completes a rendezvous.
func (o *op) Flowed() {
	if o.stage == sending {
		delete(o.peerState.sends, o.flows.out.ID)
		o.flows.out = engine.Outflow{}
	} else {
		delete(o.peerState.receives, o.flows.in.ID)
		o.flows.in = engine.Inflow{}
	}
	o.finish(o.err)
}
