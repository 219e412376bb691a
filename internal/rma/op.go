package rma

import (
	"context"
	"errors"

	"github.com/weft/weft/internal/base/pool"
	"github.com/weft/weft/internal/elem"
	"github.com/weft/weft/internal/engine"
	"github.com/weft/weft/internal/pt2pt"
	"github.com/weft/weft/internal/transport"
)

// An Op is one operation, at its origin. It comes from NewOp, is described by
// one of its methods and its exported fields, and goes to Channel.Issue.
//
// It has finished when its buffers are free and its replies have come.
type Op struct {
	Key       Key
	Offset    int64
	Confirm   bool // a write finishes only when it has been applied
	InOrder   bool // a Get is read only after every earlier one
	SendFlags transport.SendFlags

	// Layout, if not nil, picks the target's elements, which have ElemBytes each.
	// Offset is then that of the lowest.
	Layout    *elem.Layout
	ElemBytes int

	// Request, if not nil, gets the result, described by Explain. Otherwise an
	// error goes to the holder of the op if it has one, or else to its channel.
	Request *pt2pt.Request
	Explain Explainer

	// Then, if not nil, gets the result instead.
	Then func(error)

	kind       transport.Kind
	code       uint16
	data       elem.Buffer // to send
	result     elem.Buffer // to fill
	batch      *pool.Buffer
	size, sent int // in bytes of the target's
	unit       int // the bytes that a piece must not split
	small      [32]byte

	channel *Channel
	ticket  Ticket
	waits   int // for its own sending, for replies and for flows
	holds   int // by its channel and by a caller
	held    bool
	err     error
	flow    flow
	next    *Op // among the spare ones
}

// An Explainer adds to an operation's error what the operation was.
type Explainer interface {
	Explain(o *Op, target int, err error) error
}

// flow is the origin's end of a long Put or Get.
type flow struct {
	in      engine.Inflow
	out     engine.Outflow
	started bool
}

// NewOp returns a blank operation.
func (t *Table) NewOp() *Op {
	o := t.spareOps
	if o == nil {
		return &Op{holds: 1}
	}
	t.spareOps, o.holds = o.next, 1
	return o
}

// Put makes o write data.
func (o *Op) Put(data elem.Buffer) {
	o.kind, o.data, o.size, o.unit = engine.KindPut, data, data.Len(), 1
}

// Get makes o read into result.
func (o *Op) Get(result elem.Buffer) {
	o.kind, o.result, o.size, o.unit = engine.KindGet, result, result.Len(), 1
}

// Update makes o combine data into the target's memory, and fetch the earlier
// elements unless result is empty.
func (o *Op) Update(code Code, data, result elem.Buffer) {
	o.kind, o.code, o.data, o.result = engine.KindUpdate, uint16(code), data, result
	o.size, o.unit = max(data.Len(), result.Len()), code.class().Size()
}

// Fetch makes o update one element, with no memory of its caller's, so that the
// caller can give up waiting. The earlier element is then in Fetched.
func (o *Op) Fetch(code Code, operand []byte) {
	size := code.class().Size()
	n := copy(o.small[:code.operandBytes(size)], operand)
	o.Update(code, elem.Raw(o.small[:n]), elem.Raw(o.small[len(o.small)-size:]))
	o.size = size
}

// Fetched returns the result of a finished Fetch.
func (o *Op) Fetched() []byte { return o.result.Mem }

// Control makes o carry a word to the region's Controller. If Confirm is set, the
// controller replies with as many bytes as result holds.
func (o *Op) Control(code uint16, word int64, result []byte) {
	o.kind, o.code, o.Offset, o.result = engine.KindControl, code, word, elem.Raw(result)
}

// Reads reports whether o is a Get.
func (o *Op) Reads() bool { return o.kind == engine.KindGet }

// Size returns how many bytes of the target's o touches.
func (o *Op) Size() int { return o.size }

// Hold keeps o from being recycled until Release, so that its caller can Await it.
func (o *Op) Hold() {
	o.holds++
	o.held = true
}

// Release undoes Hold.
func (o *Op) Release() {
	o.holds--
	if o.holds > 0 {
		return
	}
	t := o.channel.table
	*o = Op{next: t.spareOps}
	t.spareOps = o
}

// Await waits for a held op, and returns its error or that of ctx.
func (o *Op) Await(ctx context.Context) error {
	for c := o.channel; o.waits > 0; {
		if err := c.table.Engine.Wait(ctx, c.changed); err != nil {
			return err
		}
	}
	return o.err
}

func (o *Op) writes() bool { return o.kind != engine.KindGet && o.kind != engine.KindControl }

func (o *Op) wantsReply() bool { return o.Confirm || len(o.result.Mem) > 0 || o.kind == engine.KindGet }

// maxShortUpdateBytes is the longest update that goes in one plain frame.
const maxShortUpdateBytes = 128

// send sends what it can of o, and returns Finished if that was the last of it.
func (o *Op) send(p *engine.Peer) engine.Pumped {
	if o.flow.started {
		return o.flow.out.Pump(p)
	}
	h := engine.Header{Kind: o.kind, Code: o.code, Scope: uint64(o.Key), Place: uint64(o.Offset), Size: uint64(o.size)}
	if o.Layout != nil || o.kind == engine.KindUpdate && o.size > maxShortUpdateBytes {
		return o.sendPieces(p, h)
	}
	if o.channel.mustWait(o) {
		return engine.Stalled
	}
	body := o.data.Mem
	switch n := o.data.Len(); {
	case o.batch != nil:
		body = o.batch.B
	case o.size > min(p.Limits.Eager, maxInlineBytes):
		return o.startFlow(p, h)
	case n > 0 && o.data.Type.Layout != nil:
		staged := pool.Get(n)
		defer pool.Put(staged)
		body = o.data.CopyTo(staged.B).Mem
	}
	if _, ok := o.request(p, h, body, 0, o.result.Len()); !ok {
		return engine.Stalled
	}
	return engine.Finished
}

// request sends one frame of o, whose reply if any brings the given part of the result.
func (o *Op) request(p *engine.Peer, h engine.Header, body []byte, at, size int) (id uint32, ok bool) {
	flags := o.SendFlags
	h.ID = p.NewID()
	if o.wantsReply() {
		h.Flags |= flagReply
	}
	if o.kind == engine.KindUpdate && size > 0 {
		h.Flags |= flagFetch
	}
	if h.Flags&flagFlow != 0 && o.writes() {
		flags = transport.Deferred | flags&transport.Urgent // its data follows at once
	}
	if o.kind == engine.KindControl && !o.wantsReply() {
		// It may give back a lock, so it must get through even if this rank leaves now.
		p.Post(&h, body, flags)
	} else if !p.TrySend(&h, body, flags) {
		return 0, false
	}
	if o.wantsReply() {
		o.channel.table.awaited[p.Rank].add(awaited{o, h.ID, at, size})
		o.waits++
		o.channel.replyBytes += replyOverhead + size
	}
	return h.ID, true
}

func (o *Op) startFlow(p *engine.Peer, h engine.Header) engine.Pumped {
	h.Flags = flagFlow
	id, ok := o.request(p, h, nil, 0, 0)
	if !ok {
		return engine.Stalled
	}
	if o.kind == engine.KindGet {
		o.flow.in = engine.Inflow{ID: id, Pulled: true, Data: o.result, Size: o.result.Len(), Owner: o}
		p.Expect(&o.flow.in)
		o.channel.flowingIn++
		return engine.Finished
	}
	o.flow.started = true
	o.flow.out = engine.Outflow{ID: id, Data: o.data, Size: o.data.Len(), Owner: o, Last: o.SendFlags & transport.Urgent}
	o.waits++
	if result := o.flow.out.Pump(p); result != engine.Stalled {
		return result
	}
	return engine.Advanced
}

// Flowed implements engine.FlowOwner.
func (o *Op) Flowed() {
	if o.kind == engine.KindGet {
		o.replied(o.flow.in.ID, 0, nil)
	} else {
		o.completeOne(nil)
	}
}

func (t *Table) onReply(from *engine.Peer, h *engine.Header, body []byte) error {
	a := t.awaited[from.Rank].find(h.ID)
	if a.op == nil {
		if outcome(h.Code) == succeeded {
			t.onInlineAck(from, h.ID)
		}
		return nil // or it is to a channel that has been aborted, or has asked again
	}
	code := outcome(h.Code)
	if code >= outcomes || h.Place > uint64(a.size) || len(body) > a.size-int(h.Place) || code == succeeded && a.op.flow.in.Owner != nil {
		return errors.New("a reply that does not fit its request")
	}
	if len(body) > 0 {
		a.op.result.Unpack(body, a.at+int(h.Place))
	}
	if code != succeeded || int(h.Place)+len(body) == a.size {
		a.op.replied(h.ID, a.size, outcomeErrors[code])
	}
	return nil
}

func (o *Op) replied(id uint32, size int, err error) {
	c := o.channel
	c.table.awaited[c.peer.Rank].remove(id)
	c.replyBytes -= replyOverhead + size
	if o.flow.in.Owner != nil {
		c.peer.Ignore(&o.flow.in)
		c.flowingIn--
	}
	if c.replyBytes < replyWindowBytes/2 {
		c.unpark()
	}
	o.completeOne(err)
}

// completeOne counts off one of the things that o waits for.
func (o *Op) completeOne(err error) {
	if o.err == nil {
		o.err = err
	}
	c := o.channel
	c.steps++
	o.waits--
	if o.waits > 0 {
		return
	}
	if o.batch != nil {
		c.table.keepBatch(o.batch)
		o.batch = nil
	}
	switch {
	case o.Then != nil:
		o.Then(o.err)
	case o.Request != nil && o.err != nil:
		o.Request.Finish(o.Explain.Explain(o, c.peer.Rank, o.err))
	case o.Request != nil:
		o.Request.Finish(nil)
	case !o.held && c.fault == nil:
		c.fault = o.err
	}
	c.reap()
}

// abort finishes an op whose replies are no longer awaited.
func (o *Op) abort(cause error) {
	p := o.channel.peer
	p.Ignore(&o.flow.in)
	if o.flow.started {
		o.waits++ // in case Stop finds the flow complete
		p.Stop(&o.flow.out)
	}
	o.waits = 1
	o.completeOne(cause)
}
