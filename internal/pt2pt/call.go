package pt2pt

import (
	"cmp"
	"context"
	"errors"

	"github.com/weft/weft/internal/base/errs"
	"github.com/weft/weft/internal/base/fifo"
	"github.com/weft/weft/internal/base/list"
	"github.com/weft/weft/internal/engine"
	"github.com/weft/weft/internal/transport"
	"github.com/weft/weft/internal/transport/board"
)

// collectiveBit marks the context in which a communicator's collectives talk.
// Their tag is the call's number, so calls never mix.
const collectiveBit = 1

// A Call is one rank's part in one collective. An algorithm is a function that takes its
// steps (step.go): transfers (call_transfer.go), rounds on the board (call_board.go) and
// local work. It runs under the engine's lock, except while it waits or is Outside.
//
// After a failure every step does nothing, so an algorithm needs no error handling of its own.
type Call struct {
	comm   *Comm
	ctx    context.Context
	name   string
	number int
	digest Digest
	err    error
	node   list.Node[*Call] // among its communicator's

	steps
	scheduled
	boardUse
	stall
	pending    []*op
	progressed engine.Signal // what it waits for may have happened
}

// calls is what a communicator knows of its collectives.
type calls struct {
	nextCall  int
	laps      uint64           // of lapCalls calls, which tell apart those of one number
	underWay  list.List[*Call] // in the order that they began
	blocked   bool             // one of them is a blocking one
	troubled  bool             // an error may be known for one that has yet to begin
	history   [32]Digest       // of the latest, by their numbers
	spareCall *Call
	deferred  fifo.Queue[deferredCall] // only while others are under way
}

var errOverlap = errors.New("another goroutine is inside a blocking collective on this communicator; " +
	"order the calls, or give each goroutine its own with Dup")

// Begin gives a blocking collective its place in c's call order, and takes the lock until End.
func (c *Comm) Begin(ctx context.Context, name string, shape *Shape) (*Call, error) {
	if c == nil {
		return nil, ErrNil
	}
	c.ep.Engine.Lock()
	if c.ended || c.blocked || c.ep.Engine.Err() != nil {
		err := cmp.Or(c.usable(), errOverlap)
		c.ep.Engine.Unlock()
		return nil, c.Wrap(name, err)
	}
	c.blocked = true
	for c.deferred.Len() > 0 { // they come first in the order
		c.beginDeferred()
	}
	k := c.nextInOrder(ctx, name, shape)
	c.span = c.beginCollective(k.digest, shape.Bytes)
	if c.setup != nil {
		k.awaitSetup()
	}
	return k, nil
}

// End finishes a blocking call, releases the lock and returns the call's error.
func (k *Call) End() error {
	c := k.comm
	if len(k.pending) > 0 {
		k.Wait()
	}
	c.blocked = false
	c.endSpan(k.err)
	err := k.end()
	c.ep.Engine.Unlock()
	return err
}

// nextInOrder makes the program's next call.
func (c *Comm) nextInOrder(ctx context.Context, name string, shape *Shape) *Call {
	if !c.pastSetup {
		c.approachSetup()
	}
	k := c.newCall(ctx, name, shape.digest(), c.nextCall)
	c.takeNumber(k.digest)
	if shape.Type.Restrictions != 0 {
		if err := c.ep.CheckType(shape.Type); err != nil {
			k.Fail(err)
		}
	}
	return k
}

func (c *Comm) takeNumber(d Digest) {
	c.history[uint(c.nextCall)%uint(len(c.history))] = d
	c.nextCall = (c.nextCall + 1) & MaxTag
	if c.nextCall%lapCalls == 0 {
		c.endLap()
	}
}

func (c *Comm) newCall(ctx context.Context, name string, d Digest, number int) *Call {
	k := c.spareCall
	c.spareCall = nil
	if k == nil {
		k = c.ep.blankCall()
		k.comm = c
	}
	k.ctx, k.name, k.number, k.digest = ctx, name, number, d
	k.cursor, k.usesBoard = cursor{}, c.pastSetup
	c.underWay.PushBack(&k.node)
	if c.troubled {
		k.err = c.ep.errorOfCall(c.context|collectiveBit, k.number)
		k.halted = k.err != nil
		vs := c.ep.collectiveErrors[c.context|collectiveBit]
		vs.forgetRejections(c.nextCall)
		c.troubled = vs.reach(c.nextCall)
	}
	return k
}

func (ep *Endpoint) blankCall() *Call {
	k := ep.spareCalls.Get()
	if k == nil {
		k = new(Call)
		k.node.Value, k.watched.Value = k, k
	}
	return k
}

// end retires a call that has no transfer pending, and returns its error.
func (k *Call) end() (err error) {
	c := k.comm
	if k.err != nil {
		err, k.err = c.Wrap(k.name, k.err), nil
		c.hurryPast(k)
	}
	if k.keepsMuch {
		k.releaseScratch()
	}
	hadTurn := k.hasTurn()
	k.node.Remove()
	if hadTurn && (!c.underWay.Empty() || c.board != nil && c.board.Shows(board.First(c.nextCall))) {
		c.passTurn()
	}
	k.ctx, k.stall = nil, stall{}
	if c.spareCall == nil {
		c.spareCall = k
	} else {
		c.ep.keepCall(k)
	}
	for c.deferred.Len() > 0 && c.hasRoomForCall() {
		c.beginDeferred()
	}
	if c.freed {
		c.retire()
	}
	return err
}

// spareCalls bounds the records that outlast a burst of nonblocking collectives.
const spareCalls = 64

func (ep *Endpoint) keepCall(k *Call) {
	if k != nil && ep.spareCalls.Len() < spareCalls {
		k.comm = nil
		ep.spareCalls.Put(k)
	}
}

// Comm returns the call's communicator.
func (k *Call) Comm() *Comm { return k.comm }

// Digest returns that of the call's Shape.
func (k *Call) Digest() Digest { return k.digest }

// Fail ends the call's work with an error, and tells the other members.
func (k *Call) Fail(err error) {
	if k.err == nil {
		k.err, k.halted = err, true
		k.comm.report(k.number, err)
	}
}

// topic stands for the messages and the posts of c's collectives.
func (c *Comm) topic() transport.Topic { return transport.ScopeTopic(c.context | collectiveBit) }

// closeCalls fails c's collectives, as the rank closes.
func (c *Comm) closeCalls() {
	c.closeBoard()
	c.closeDeferred()
	for k := range c.underWay.All() {
		k.Fail(errs.ErrClosed)
		k.wake()
	}
}
