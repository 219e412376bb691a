package pt2pt

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/weft/weft/internal/base/errs"
	"github.com/weft/weft/internal/base/list"
	"github.com/weft/weft/internal/elem"
	"github.com/weft/weft/internal/engine"
	"github.com/weft/weft/internal/transport"
)

// Status describes a message.
type Status struct {
	Source, Tag int
	Count       int
	Bytes       int64
}

// nullStatus describes what comes from Null.
var nullStatus = Status{Source: Null, Tag: AnyTag}

// A verb is the call that an op belongs to.
type verb uint8

const (
	foreign verb = iota // the op only holds the state of another layer's request
	send
	ssend
	isend
	issend
	sendInit
	sendrecvTo
	recv // this and those below may use wildcards
	recvAlloc
	irecv
	recvInit
	sendrecvFrom
	probe
	iprobe
)

var verbNames = [...]string{
	send: "Send to", ssend: "Ssend to", isend: "Isend to", issend: "Issend to", sendInit: "SendInit to", sendrecvTo: "Sendrecv to",
	recv: "Recv from", recvAlloc: "RecvAlloc from", irecv: "Irecv from", recvInit: "RecvInit from", sendrecvFrom: "Sendrecv from",
	probe: "Probe from", iprobe: "Iprobe from",
}

func (v verb) describe(rank, tag int) string {
	return fmt.Sprintf("%s rank %s with tag %s", verbNames[v], spell(rank), spell(tag))
}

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
	verb      verb
	stage     stage
	comm      *Comm
	rank, tag int
	buf       elem.Buffer
	peer      *peerState // nil for AnySource
	request   *Request
	call      *Call // if the op is part of a collective

	// Of a receive.
	node  list.Node[entry[op]] // its key is what it matches
	queue *postedQueue
	turn  uint64                 // its place among all posted receives
	want  transport.ShortHeader  // the header of a message that needs only copying
	alloc func(count int) []byte // makes the buffer once its size is known

	// The status and the error are its result. Before it is done, the error is what a
	// receive will report after its flow.
	requestState
	finished engine.Signal
	done     chan struct{} // of its request, if that has been asked for
	inactive *persistence  // if its request is persistent
	flows    *flows        // made at the op's first rendezvous, and kept
}

type flows struct {
	out engine.Outflow
	in  engine.Inflow
}

func (ep *Endpoint) blankOp() *op {
	o := ep.spare.Get()
	if o == nil {
		o = new(op)
		o.ep, o.op, o.node.Value.item = ep, o, o
	}
	return o
}

func (ep *Endpoint) recycle(o *op) {
	o.buf.Mem = nil
	ep.spare.Put(o)
}

// prepare readies an op for a call. Its other pointers are nil.
func (o *op) prepare(v verb, c *Comm, rank, tag int, buf elem.Buffer) *op {
	o.verb, o.stage, o.rank, o.tag, o.buf.Mem, o.status = v, starting, rank, tag, buf.Mem, Status{}
	if o.comm != c || o.buf.Type != buf.Type { // storing a pointer is dear while garbage is collected
		o.comm, o.buf.Type = c, buf.Type
	}
	return o
}

func (c *Comm) newOp(v verb, rank, tag int, buf elem.Buffer) *op {
	return c.ep.blankOp().prepare(v, c, rank, tag, buf)
}

// mayStart reports whether a user's op has anything to do. If not, it has finished.
func (o *op) mayStart() bool {
	err := o.comm.check(o.verb, o.rank, o.tag, o.buf.Type)
	if err == nil {
		err = o.comm.usable()
	}
	if err == nil && o.rank != Null {
		return true
	}
	if err == nil && o.verb >= recv {
		o.status = nullStatus
	}
	o.finish(err)
	return false
}

// start begins an op on a user's behalf. The context and the flags are for a send.
func (o *op) start(ctx context.Context, flags transport.SendFlags) {
	switch c, t := o.comm, o.buf.Type; {
	case (o.verb < recv || !c.ordinary(o.rank, o.tag, t)) && !o.mayStart(): // a receive looks for Close itself
	case o.verb >= recv:
		o.receive(c.eager(o.tag, t))
	default:
		o.send(ctx, c.eager(o.tag, t), flags)
	}
}

// run is all of a blocking call.
func (o *op) run(ctx context.Context) (Status, error) {
	o.start(ctx, 0)
	o.await(ctx)
	return o.collect()
}

// collect returns the result of an op that is done, and recycles it.
func (o *op) collect() (status Status, err error) {
	if o.err != nil {
		err, o.err = o.wrap(o.err), nil
	}
	o.ep.recycle(o)
	return o.status, err
}

// wrap names the call in an error.
func (o *op) wrap(err error) error {
	if o.verb == foreign {
		return err
	}
	return o.comm.wrapCall(o.verb, o.rank, o.tag, err)
}

// finish completes an op that is in no list any more.
func (o *op) finish(err error) {
	ep, r := o.ep, o.request
	o.stage = done
	if err != nil {
		o.err = err
	}
	switch {
	case o.call != nil:
		o.call.finished(err)
		return
	case r == nil:
	case err != nil || o.inactive != nil || o.done != nil:
		r.finishRarely(o)
	default:
		o.request = nil
		r.publish(ep.success(&o.status))
		ep.recycle(o)
		ep.Engine.Notify(&ep.anyDone)
	}
	ep.Engine.Notify(&o.finished)
}

// abandon ends an op at whatever stage, with an error unless it is a send that
// is too far on its way. Its buffer is not touched again.
func (o *op) abandon(cause error) {
	ep, p := o.ep, o.peer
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
		o.queue.remove(o)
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

// topic stands for the frames that o waits for, besides Data and urgent ones.
func (o *op) topic() transport.Topic {
	switch v := &o.node.Value.key; {
	case o.verb < recv:
		return transport.AnyTopic
	case v.tag == AnyTag:
		return transport.ScopeTopic(v.context)
	default:
		return transport.TagTopic(v.context, uint32(v.tag))
	}
}

// lingerTime is how long a matched receive outlives its context with no data.
const lingerTime = time.Second

// await waits until the op is done, or ctx has ended and the op has been wound up.
func (o *op) await(ctx context.Context) {
	for e := o.ep.Engine; o.stage != done; {
		if err := e.WaitFor(ctx, &o.finished, o.topic()); err != nil {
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
	if !o.ep.Engine.Linger(&o.finished, lingerTime, func() (int64, bool) { return int64(in.Received), o.stage == done }) {
		o.abandon(fmt.Errorf("%w, and the rest of the message did not come: %w", cause, errs.ErrTruncated))
	}
}

// BodySent completes an eager send that had to wait in the backlog.
func (o *op) BodySent() { o.finish(nil) }

// Flowed completes a rendezvous.
func (o *op) Flowed() {
	if o.stage == sending {
		delete(o.peer.sends, o.flows.out.ID)
		o.flows.out = engine.Outflow{}
	} else {
		delete(o.peer.receives, o.flows.in.ID)
		o.flows.in = engine.Inflow{}
	}
	o.finish(o.err)
}
