package service

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/weft/weft/internal/base/errs"
	"github.com/weft/weft/internal/base/idmap"
	"github.com/weft/weft/internal/base/list"
	"github.com/weft/weft/internal/engine"
	"github.com/weft/weft/internal/hang"
	"github.com/weft/weft/internal/profile"
)

// maxDepth is how many handlers may wait, one for the other, behind a call.
const maxDepth = 1000

// outgoing is what this rank has asked of a peer.
type outgoing struct {
	calls    idmap.Map[uint32, *call] // those that are sent, and not wholly answered
	lastID   uint32
	accounts []*account // by depth
}

// An account is the use of a peer's grant at one depth.
type account struct {
	spent int64
	held  list.List[*call] // those that wait for credit
}

// A call lasts until both its caller has returned and its response has come.
type call struct {
	node     list.Node[*call]
	finished engine.Signal
	callState
}

type callState struct {
	to       *peer
	method   string
	request  []byte
	deadline time.Time
	depth    int
	cost     int64 // until that is returned
	id       uint32
	out      *engine.Outflow
	in       *engine.Inflow
	outcome  outcome

	over      bool
	abandoned bool // its caller has returned
	reply     []byte
	err       error
}

// Call sends a request and waits for its reply. It takes the lock itself.
func (ep *Endpoint) Call(ctx context.Context, rank int, method string, request []byte) ([]byte, error) {
	state := callState{method: method, request: request}
	state.deadline, _ = ctx.Deadline()
	parent := runningRequest(ctx)
	if parent != nil {
		state.depth = parent.depth + 1
	}
	if err := ep.check(ctx, rank, &state); err != nil {
		return nil, err
	}
	ep.engine.Lock()
	defer ep.engine.Unlock()
	state.to = ep.peer(rank)
	switch {
	case ep.err != nil:
		return nil, ep.err
	case ep.draining && (parent == nil || parent.from.ep != ep):
		return nil, errEndpointClosed
	case state.to.Err() != nil:
		return nil, state.to.Err()
	}
	span := ep.comm.Endpoint().Profile.Begin(profile.Other, profile.Whole)
	c := ep.spareCalls.GetOrNew()
	c.node.Value, c.callState = c, state
	reply, err := c.run(ctx)
	span.Accessed(state.to.Rank, profile.Traffic{Sent: int64(len(request)), Fetched: int64(len(reply))})
	span.End()
	return reply, err
}

func (ep *Endpoint) check(ctx context.Context, rank int, c *callState) error {
	if err := ep.comm.CheckRank(rank); err != nil {
		return err
	}
	if len(c.request) > MaxBytes {
		return fmt.Errorf("%w: the request has %d bytes, and the limit is %d", errs.ErrCount, len(c.request), MaxBytes)
	}
	if c.depth > maxDepth {
		return fmt.Errorf("%w: calls are nested more than %d deep", errs.ErrCount, maxDepth)
	}
	return ctx.Err()
}

func (c *call) run(ctx context.Context) (reply []byte, err error) {
	p, ep := c.to, c.to.ep
	ep.pending, ep.called = ep.pending+1, true
	c.cost = ep.grants[p.rank].cost(len(c.request))
	a := p.account(c.depth)
	a.held.PushBack(&c.node)
	p.release(a)
	for !c.over && err == nil {
		err = ep.engine.WaitBehind(ctx, &c.finished, ep.topic)
	}
	ep.pending--
	if ep.pending == 0 {
		ep.engine.Notify(&ep.quiet)
	}
	if !c.over {
		c.giveUp(err)
		return nil, err
	}
	reply, err = c.reply, c.err
	c.recycle()
	return reply, err
}

func (c *call) recycle() {
	ep := c.to.ep
	c.callState = callState{}
	ep.spareCalls.Put(c)
}

func (p *peer) account(depth int) *account {
	for len(p.accounts) <= depth {
		p.accounts = append(p.accounts, new(account))
	}
	return p.accounts[depth]
}

// release sends the held calls that the credit allows, in order.
func (p *peer) release(a *account) {
	for n := a.held.Front(); n != nil && a.spent+n.Value.cost <= p.ep.grants[p.rank].Bytes; n = a.held.Front() {
		n.Remove()
		a.spent += n.Value.cost
		n.Value.send()
	}
}

func (c *call) send() {
	p := c.to
	for p.lastID++; p.calls.Get(p.lastID) != nil; {
		p.lastID++
	}
	c.id = p.lastID
	p.calls.Put(c.id, c)
	h := engine.Header{Kind: engine.KindRequest, Code: uint16(c.depth), ID: c.id, Scope: p.ep.comm.Context(), Place: uint64(idOf(c.method))}
	if !c.deadline.IsZero() {
		h.Size = uint64(max(time.Until(c.deadline), 1))
	}
	c.out = p.send(&h, c.request, (*requestOut)(c))
}

// giveUp precedes the return of a caller whose context has ended.
func (c *call) giveUp(cause error) {
	p := c.to
	c.stopFlows()
	switch {
	case c.node.List() != nil:
		c.node.Remove()
		p.release(p.accounts[c.depth])
		c.recycle()
	case c.cost == 0: // its reply was arriving
		p.cancel(c, cause)
		p.calls.Delete(c.id)
		c.recycle()
	default:
		c.abandoned, c.request = true, nil
		p.cancel(c, cause)
	}
}

func (p *peer) cancel(c *call, cause error) {
	h := engine.Header{Kind: engine.KindCancel, ID: c.id, Scope: p.ep.comm.Context()}
	if errors.Is(cause, context.DeadlineExceeded) {
		h.Code = 1
	}
	p.Post(&h, nil, 0)
}

// stopFlows makes sure that the call's memory is not touched again.
func (c *call) stopFlows() {
	if c.out != nil {
		c.to.Stop(c.out)
	}
	if c.in != nil {
		c.to.Ignore(c.in)
	}
	c.out, c.in = nil, nil
}

func (p *peer) onResponse(h *engine.Header, body []byte) error {
	c := p.calls.Get(h.ID)
	size, err := sizeOf(h, body)
	if err != nil {
		return err
	}
	if c == nil || c.cost == 0 || !outcome(h.Code).valid() {
		return errors.New("a response to no call, or with no such outcome")
	}
	c.stopFlows() // a refusal may overtake the request
	a := p.accounts[c.depth]
	a.spent, c.cost, c.outcome = a.spent-c.cost, 0, outcome(h.Code)
	p.release(a)
	if !c.abandoned {
		if c.reply, c.in, err = p.receive(h, body, size, (*replyIn)(c)); err != nil {
			return err
		}
	}
	if c.in == nil {
		c.finish(c.outcome.result(c.reply))
	}
	return nil
}

// finish ends a call that has been sent, or has left its account's list.
func (c *call) finish(reply []byte, err error) {
	if c.to.calls.Get(c.id) == c {
		c.to.calls.Delete(c.id)
	}
	if c.abandoned {
		c.recycle()
		return
	}
	c.over, c.reply, c.err = true, reply, err
	c.to.ep.engine.Notify(&c.finished)
}

// These are a call as the owner of each of its flows.
type (
	requestOut call
	replyIn    call
)

func (c *requestOut) Flowed() { c.out = nil }

func (c *replyIn) Flowed() {
	c.in = nil
	(*call)(c).finish(c.outcome.result(c.reply))
}

// failCalls ends every call to the peer, and tells it so.
func (p *peer) failCalls(cause error) {
	for _, a := range p.accounts {
		for c := range a.held.All() {
			c.node.Remove()
			c.finish(nil, cause)
		}
	}
	for _, c := range slices.Collect(p.calls.Values()) {
		c.stopFlows()
		if p.ep.engine.Err() == nil {
			p.cancel(c, cause)
		}
		c.finish(nil, cause)
	}
}

func (p *peer) describeCalls(d *engine.Description) {
	describe := func(c *call, detail string) {
		d.Pending(&c.finished, hang.Item{What: fmt.Sprintf("a call of %q on {peer}", c.method), Detail: detail, Comm: p.ep.comm.Name(), Peer: p.Rank})
	}
	for _, a := range p.accounts {
		for c := range a.held.All() {
			describe(c, "it is held back until earlier calls are answered")
		}
	}
	for c := range p.calls.Values() {
		describe(c, "")
	}
}
