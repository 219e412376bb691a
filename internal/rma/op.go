package rma

import (
	"context"

	"github.com/weft/weft/internal/base/list"
	"github.com/weft/weft/internal/base/pool"
	"github.com/weft/weft/internal/elem"
	"github.com/weft/weft/internal/engine"
	"github.com/weft/weft/internal/pt2pt"
	"github.com/weft/weft/internal/transport"
)

// An Op is one operation, at its origin. It comes from NewOp, is described by
// one of its methods and its exported fields, and goes to Channel.Issue.
//
// It has finished when its buffers are free and its replies have come. Millions may be
// pending, so it is kept to 160 bytes, and what few of them need is in an annex.
type Op struct {
	Key    Key
	Offset int64

	// Layout, if not nil, picks the target's elements. Offset is then that of the lowest.
	Layout *elem.Layout

	// Request, if not nil, gets the result, described by the channel's Explainer. Otherwise
	// an error goes to the holder of the op if it has one, or else to its channel.
	Request *pt2pt.Request

	Confirm   bool // a write finishes only when it has been applied
	InOrder   bool // a Get is read only after every earlier one
	Pull      bool // a Put of one run to a neighbour is offered for that to pull
	SendFlags transport.SendFlags

	kind      transport.Kind
	code      uint16
	outcome   outcome // the first failure that a reply has brought
	waits     int32   // for its own sending, for replies and for flows
	holds     uint8   // by its channel and by a caller
	held      bool
	confirms  bool // its reply stands for an acknowledgement of earlier writes
	cutOff    bool // it has been aborted or withdrawn
	element   *elem.Type
	data      []byte // to send; with element, it makes an elem.Buffer
	result    []byte // to fill; so does this
	channel   *Channel
	ticket    Ticket
	inChannel list.Node[*Op]
	annex     *annex
}

// An annex is the part of an Op that only a bounded number of pending ones have.
type annex struct {
	then  func(error)
	batch *pool.Buffer   // which holds the op's data
	small [32]byte       // a Fetch's operand and result
	in    engine.Inflow  // of a long Get, once it has an Owner
	out   engine.Outflow // of a long Put, likewise

	skipped int // the bytes of an update that its origin has applied itself
}

// NewOp returns a blank operation.
func (t *Table) NewOp() *Op {
	o := t.spareOps.GetOrNew()
	o.holds = 1
	return o
}

// NewOpThen returns a blank operation whose result goes to a function.
func (t *Table) NewOpThen(then func(error)) *Op {
	o := t.NewOp()
	t.annexOf(o).then = then
	return o
}

// NewFetch returns an operation that updates one element, with no memory of its caller's,
// so that the caller can give up waiting. The earlier element is then in Fetched.
func (t *Table) NewFetch(code Code, operand []byte) *Op {
	o, size := t.NewOp(), code.class().Size()
	small := t.annexOf(o).small[:]
	n := copy(small[:code.operandBytes(size)], operand)
	o.Update(code, elem.Raw(small[:n]), elem.Raw(small[len(small)-size:]))
	return o
}

func (t *Table) annexOf(o *Op) *annex {
	if o.annex == nil {
		o.annex = t.spareAnnexes.GetOrNew()
	}
	return o.annex
}

func (o *Op) dropAnnex() {
	if a, t := o.annex, o.channel.table; a != nil {
		t.keepBatch(a.batch)
		*a, o.annex = annex{}, nil
		t.spareAnnexes.Put(a)
	}
}

// Put makes o write data.
func (o *Op) Put(data elem.Buffer) { o.kind, o.data, o.element = engine.KindPut, data.Mem, data.Type }

// Get makes o read into result.
func (o *Op) Get(result elem.Buffer) {
	o.kind, o.result, o.element = engine.KindGet, result.Mem, result.Type
}

// Update makes o combine data into the target's memory, and fetch the earlier
// elements unless result is empty. If it has both, they are of one type.
func (o *Op) Update(code Code, data, result elem.Buffer) {
	o.kind, o.code, o.data, o.result, o.element = engine.KindUpdate, uint16(code), data.Mem, result.Mem, data.Type
}

// Skip leaves out the first n bytes of an update, which are whole elements. If there are
// any, the update must be too long for one plain frame.
func (t *Table) Skip(o *Op, n int) {
	if n > 0 {
		t.annexOf(o).skipped = n
	}
}

// Fetched returns the result of a finished operation from NewFetch.
func (o *Op) Fetched() []byte { return o.result }

// Control makes o carry a word to the region's Controller. If Confirm is set, the
// controller replies with as many bytes as result holds.
func (o *Op) Control(code uint16, word int64, result []byte) {
	o.kind, o.code, o.Offset, o.result = engine.KindControl, code, word, result
}

// Reads reports whether o is a Get.
func (o *Op) Reads() bool { return o.kind == engine.KindGet }

// Size returns how many bytes of the target's o touches.
func (o *Op) Size() int {
	switch {
	case o.element == nil: // it is a Control or a batch
		return 0
	case len(o.result) > 0:
		return o.length(o.result)
	}
	return o.length(o.data)
}

func (o *Op) buffer(mem []byte) elem.Buffer { return elem.Buffer{Mem: mem, Type: o.element} }

// length returns the bytes that move from o's data or to its result.
func (o *Op) length(mem []byte) int {
	if len(mem) == 0 || o.element == nil || o.element.Layout == nil {
		return len(mem)
	}
	return o.buffer(mem).Len()
}

func (o *Op) writes() bool { return o.kind != engine.KindGet && o.kind != engine.KindControl }

func (o *Op) wantsReply() bool { return o.Confirm || len(o.result) > 0 || o.kind == engine.KindGet }

func (o *Op) flowsIn() bool  { return o.annex != nil && o.annex.in.Owner != nil }
func (o *Op) flowsOut() bool { return o.annex != nil && o.annex.out.Owner != nil }

// Hold keeps o from being recycled until Release, so that its caller can Await it. It is
// for an op that goes in one frame and has no buffer of its caller's.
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
	if o.annex != nil {
		o.dropAnnex()
	}
	t := o.channel.table
	*o = Op{}
	t.spareOps.Put(o)
}

// Await waits for a held op, and returns its error or that of ctx. If ctx ends first, the
// op is withdrawn unless it has been sent, and its result is dropped. So callers that give
// up leave no more ops behind than the channel has replies due.
func (o *Op) Await(ctx context.Context) error {
	for c := o.channel; o.waits > 0; {
		if err := c.table.Engine.Wait(ctx, c.changed); err != nil {
			c.withdraw(o)
			o.data, o.result = nil, nil
			o.dropAnnex()
			return err
		}
	}
	return o.err()
}

// CutOff reports whether a held op has been withdrawn, or aborted with its channel.
func (o *Op) CutOff() bool { return o.cutOff }

func (o *Op) err() error {
	if o.outcome == succeeded && o.cutOff {
		return o.channel.failure
	}
	return outcomeErrors[o.outcome]
}

// completeOne counts off one of the things that o waits for.
func (o *Op) completeOne() {
	c := o.channel
	c.steps++
	o.waits--
	if o.waits > 0 {
		return
	}
	o.inChannel.Remove()
	if c.open.Empty() {
		c.due.shrink()
	}
	switch err := o.err(); {
	case o.annex != nil && o.annex.then != nil:
		o.annex.then(err)
	case o.Request != nil && err != nil:
		o.Request.Finish(c.Explainer.Explain(o, c.peer.Rank, err))
	case o.Request != nil:
		o.Request.Finish(nil)
	case !o.held && c.fault == nil:
		c.fault = err
	}
	o.Release()
	c.table.Engine.Notify(c.changed)
}

// cut finishes an op whose replies are not awaited.
func (o *Op) cut() {
	o.cutOff = true
	o.stopFlow()
	o.waits = 1
	o.completeOne()
}
