package pt2pt

import (
	"context"
	"fmt"

	"github.com/weft/weft/internal/base/list"
	"github.com/weft/weft/internal/elem"
	"github.com/weft/weft/internal/engine"
	"github.com/weft/weft/internal/transport"
	"github.com/weft/weft/internal/transport/onecopy"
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
	starved        // a send, waiting for credit or behind one that does
	queued         // a send, waiting for room in the link
	offered        // a send, waiting to be accepted
	sending        // a send, flowing
	posted         // a receive, waiting for a message
	probing
	receiving // a receive, accepted and waiting for the flow
	done
)

// An op is a send, a receive or a probe that is under way. Ops are recycled: by
// the caller that waits for one, or as it completes if it has a Request.
//
// A program may have millions pending, so an op is kept to 224 bytes, a size class.
type op struct {
	verb      verb
	stage     stage
	flags     transport.SendFlags // of a send
	paid      bool                // it is a queued send that has its credit, and will be eager
	id        uint32              // of the offer that it has made or accepted
	comm      *Comm
	rank, tag int
	buf       elem.Buffer
	request   *Request
	call      *Call                // if the op is part of a collective
	node      list.Node[entry[op]] // its key is what a receive matches, or an offer's ID

	// Of a receive.
	turn  uint64                 // its place among all posted receives
	alloc func(count int) []byte // makes the buffer once its size is known

	// The status and the error are its result. Before it is done, the error is what a
	// receive will report after its flow.
	requestState
	*extension // made when it is first needed, and kept
}

// An extension is what few of a backlog's ops need.
type extension struct {
	finished engine.Signal
	done     chan struct{} // of its request, if that has been asked for
	inactive *persistence  // if its request is persistent
	out      *engine.Outflow
	ticket   onecopy.Ticket // of a send that is offered
	seen     *observation   // if the rank is observed
}

func (o *op) extend() {
	if o.extension == nil {
		o.extension = new(extension)
	}
}

// peer returns the rank that o names, or nil for AnySource.
func (o *op) peer() *peerState {
	if o.rank == AnySource {
		return nil
	}
	return o.comm.member(o.rank)
}

// header returns that of o's message if it is eager, and for a receive needs only copying.
func (o *op) header() transport.ShortHeader {
	if o.call != nil {
		return o.call.header()
	}
	return o.comm.eager(o.tag, o.buf.Type)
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
	if o.buf.Scattered() {
		o.buf.Type = nil // a layout may be large
	}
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

// overtaken fails a user's op that is in no list yet, if a poll has just ended its
// communicator, and reports whether it did.
func (o *op) overtaken() bool {
	if o.call != nil || !o.comm.ended {
		return false
	}
	o.finish(o.comm.usable())
	return true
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
	span := o.beginCall()
	o.start(ctx, 0)
	o.await(ctx)
	span.End()
	return o.collect()
}

// launch is all of a call whose op has a request.
func (o *op) launch(flags transport.SendFlags) {
	span := o.beginCall()
	o.start(context.Background(), flags)
	span.End()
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
	if ep.observed {
		o.observeEnd()
	}
	switch {
	case o.call != nil:
		o.call.finished(err)
		return
	case r == nil:
	case err != nil || o.extension != nil && (o.inactive != nil || o.done != nil):
		r.finishRarely(o)
	default:
		o.request = nil
		r.publish(ep.success(&o.status))
		ep.recycle(o)
		ep.Engine.Notify(&ep.anyDone)
	}
	if o.extension != nil {
		ep.Engine.Notify(&o.finished)
	}
}

// abandon ends an op at whatever stage, with an error unless it is a send that
// is too far on its way. Its buffer is not touched again.
func (o *op) abandon(cause error) {
	switch o.stage {
	case starved, queued:
		o.peer().dequeue(o)
	case offered, sending:
		if !o.endOffer() {
			return
		}
		o.peer().withdraw(o.id)
	case posted:
		o.unpost()
	case probing:
		o.ep.probes.remove(&o.node)
	case receiving:
		o.inbound().end()
		o.status.Count = 0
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

// await waits until the op is done, or ctx has ended and the op has been wound up.
func (o *op) await(ctx context.Context) {
	for e := o.ep.Engine; o.stage != done; {
		o.extend()
		if err := e.WaitFor(ctx, &o.finished, o.topic()); err != nil {
			o.giveUp(err)
		}
	}
}

// giveUp ends an op whose context has. A receive that has matched its message
// goes on for as long as data comes, so that short deadlines lose nothing.
func (o *op) giveUp(cause error) {
	if o.stage == receiving {
		o.linger(cause)
	} else {
		o.abandon(cause)
	}
}
