package rma

import (
	"github.com/weft/weft/internal/base/list"
	"github.com/weft/weft/internal/base/pool"
	"github.com/weft/weft/internal/engine"
	"github.com/weft/weft/internal/transport"
	"github.com/weft/weft/internal/transport/onecopy"
)

// A channel asks for at most this much in replies at a time, which bounds what
// its target may have to queue.
const (
	replyWindowBytes = 512 << 10
	replyOverhead    = 128
	flowOverhead     = 16 << 10 // a flow has a record at each end, so few may be due
)

func replyCost(size int, flows bool) int {
	if flows {
		return flowOverhead
	}
	return replyOverhead + size
}

// An Explainer adds to an operation's error what the operation was.
type Explainer interface {
	Explain(o *Op, target int, err error) error
}

// Ticket is an operation's place in its channel's order.
type Ticket uint64

// Channel is the operations of one window or domain on one target. They take
// effect there in the order issued, and issuing never waits.
type Channel struct {
	// Explainer must be set before an operation with a Request is issued.
	Explainer Explainer

	table   *Table
	due     *awaitedSet // the peer's
	peer    *engine.Peer
	changed *engine.Signal // notified as operations finish

	open   list.List[*Op]  // those that have not finished, oldest first
	unsent *list.Node[*Op] // the first of them that is not wholly sent; nor are those after it
	sent   int             // how many of its bytes have gone, if it goes in pieces
	turn   int             // bytes sent in pieces since others last had a turn
	issued Ticket
	steps  int64 // pieces sent, and things that operations have stopped waiting for

	batch       *pool.Buffer
	batchKey    Key  // also the region that Confirm asks
	unconfirmed bool // a write has been issued since the last Confirm

	scheduled  bool // the engine gives the channel turns
	parked     bool // the next operation waits for replies, or for the end of a pause
	paused     bool // the target wants no more writes for now
	replyBytes int
	flowingIn  int

	offered      onecopy.Ticket // of the piece that the target is to pull
	refusesPulls bool

	fault   error // of an operation with no request, until it is collected
	failure error
}

// NewChannel makes a channel, which notifies changed as operations finish.
func (t *Table) NewChannel(p *engine.Peer, changed *engine.Signal) *Channel {
	c := &Channel{table: t, due: &t.awaited[p.Rank], peer: p, changed: changed}
	c.failure = t.Engine.Err()
	if c.failure == nil {
		c.failure = p.Err()
	}
	if c.failure == nil {
		t.channels.Put(c, struct{}{})
	}
	return c
}

// Issue starts an operation, and takes it over.
func (c *Channel) Issue(o *Op) {
	if c.batch != nil {
		c.issueBatch(false)
	}
	o.Pull = o.Pull && !c.refusesPulls
	if o.Pull {
		o.Confirm, o.SendFlags = true, transport.Urgent
	}
	if o.writes() && !o.wantsReply() {
		c.unconfirmed, c.batchKey = true, o.Key
	}
	if o.kind == engine.KindControl && o.Confirm {
		o.confirms, c.unconfirmed = c.unconfirmed, false // its reply comes after all before it has been applied
	}
	c.enqueue(o)
}

func (c *Channel) enqueue(o *Op) {
	c.issued++
	o.channel, o.ticket, o.waits = c, c.issued, 1
	o.inChannel.Value = o
	c.open.PushBack(&o.inChannel)
	if c.failure != nil {
		o.cut()
		return
	}
	if c.unsent == nil {
		c.unsent = &o.inChannel
	}
	if !c.scheduled && !c.parked && c.Pump(c.peer) != engine.Finished {
		c.schedule()
	}
}

// withdraw finishes an op, which goes in one frame, if that has not been sent.
func (c *Channel) withdraw(o *Op) {
	if c.unsent == nil || o.ticket < c.unsent.Value.ticket {
		return
	}
	if c.unsent == &o.inChannel {
		c.unsent = c.unsent.Next()
		c.unpark()
	}
	c.unconfirmed = c.unconfirmed || o.confirms
	o.cut()
}

func (c *Channel) schedule() {
	c.scheduled = true
	c.peer.Schedule(c)
}

// Issued returns the ticket of the last operation that uses a caller's buffer.
func (c *Channel) Issued() Ticket { return c.issued }

// Confirm asks the target to acknowledge the writes so far, unless it has been
// asked already. They are complete there once the ticket is Finished.
func (c *Channel) Confirm() Ticket {
	if c.unconfirmed {
		c.unconfirmed = false
		c.issueBatch(true)
	}
	return c.issued
}

// Finished reports whether every operation up to a ticket has finished.
func (c *Channel) Finished(t Ticket) bool { return c.open.Empty() || c.open.Front().Value.ticket > t }

// Idle reports whether all that was issued is known to be complete at the target.
func (c *Channel) Idle() bool { return c.open.Empty() && !c.unconfirmed }

// Progress returns a number that changes as the channel's work advances.
func (c *Channel) Progress() int64 {
	if c.open.Empty() || c.open.Front().Value.annex == nil {
		return c.steps
	}
	oldest := c.open.Front().Value.annex
	return c.steps + int64(oldest.in.Received+oldest.out.Sent())
}

// TakeFault returns the first error of an operation that had no request. It forgets
// it, unless it ended the channel: every flush that covers a lost operation must fail.
func (c *Channel) TakeFault() error {
	err := c.fault
	if c.failure == nil {
		c.fault = nil
	}
	return err
}

// Pump implements engine.Sender.
func (c *Channel) Pump(p *engine.Peer) engine.Pumped {
	moved := false
	for c.unsent != nil {
		o := c.unsent.Value
		switch result := o.send(p); {
		case c.parked:
			c.scheduled = false
			return engine.Finished
		case result == engine.Stalled && moved:
			return engine.Advanced
		case result != engine.Finished:
			return result
		}
		moved = true
		c.unsent, c.sent = c.unsent.Next(), 0
		o.completeOne()
	}
	c.scheduled = false
	return engine.Finished
}

// mustWait parks the channel if o's next frame has to wait for replies: because
// too many are due, or because it would change what a flowing Get has yet to read, or
// must not be read before that. It does the same for a write during a pause, and during an offer.
func (c *Channel) mustWait(o *Op) bool {
	if o.wantsReply() && c.replyBytes >= replyWindowBytes || (o.writes() || o.InOrder) && c.flowingIn > 0 || c.paused && o.writes() || c.offered != 0 {
		c.parked = true
		c.table.Engine.Await(transport.AnyTopic, +1)
	}
	return c.parked
}

// Pause begins or ends a time in which writes and updates stay at the origin.
func (c *Channel) Pause(paused bool) {
	c.paused = paused
	if !paused {
		c.unpark()
	}
}

// unpark lets the channel look again at what it was waiting for.
func (c *Channel) unpark() {
	if c.parked {
		c.parked = false
		c.table.Engine.Await(transport.AnyTopic, -1)
		if c.failure == nil {
			c.schedule()
		}
	}
}

// Abort fails every operation, now and later. No buffer is touched again, except that a target
// that is pulling a piece reads to the end of it.
func (c *Channel) Abort(cause error) {
	if c.failure != nil {
		return
	}
	c.failure = cause
	c.table.channels.Delete(c)
	c.retract()
	c.unpark()
	c.peer.Unschedule(c)
	pool.Put(c.batch)
	c.batch, c.unsent = nil, nil
	c.due.removeAllOf(c)
	for !c.open.Empty() {
		c.open.Front().Value.cut()
	}
}
