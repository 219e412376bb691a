package pt2pt

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/weft/weft/internal/base/errs"
	"github.com/weft/weft/internal/engine"
	"github.com/weft/weft/internal/transport"
)

// Shrink rests on one fact: every rank learns of every departure in the end. To
// make that so, a member publishes the losses that only it has seen.
//
// The lowest member that has not gone coordinates. The others join it; it proposes
// a set of members and a context; they acknowledge; it commits. If it goes, the
// next takes over. Nobody commits until all the living hold the proposal, so a new
// coordinator that holds none knows that it may make its own, and one that holds one
// must carry it through. Handlers do all this, so a rank that has returned from
// Shrink, or given up waiting, still answers.
//
// Agree frame: Scope is the old context and ID the count of its earlier Shrinks.
// Code is the step, and Place the proposed context. A proposal's body is a bitmap
// of the old ranks, from byte Size on; Flags marks its last frame.
const (
	stepJoin uint16 = iota
	stepPropose
	stepAcknowledge
	stepCommit
)

type agreementID struct {
	context uint64
	round   uint32
}

type proposal struct {
	context uint64
	members []byte // a bitmap
	from    int    // the world rank that made it or carries it through
}

func (p *proposal) has(rank int) bool {
	return rank/8 < len(p.members) && p.members[rank/8]>>(rank%8)&1 != 0
}

type agreement struct {
	id        agreementID
	comm      *Comm // nil until this rank calls Shrink
	joinedTo  *engine.Peer
	held      *proposal
	arriving  map[int][]byte // parts of proposals, by world rank
	committed bool
	changed   engine.Signal

	// For a coordinator, by world rank.
	joined, acknowledged map[int]bool
	original             bool // the proposal is this rank's own, so nobody has committed it
}

func (ep *Endpoint) agreement(id agreementID) *agreement {
	a := ep.agreements[id]
	if a == nil {
		a = &agreement{id: id, arriving: map[int][]byte{}, joined: map[int]bool{}}
		ep.agreements[id] = a
	}
	return a
}

var errShrinking = errors.New("another goroutine is shrinking this communicator")

// Shrink returns a communicator of the members that remain.
func (c *Comm) Shrink(ctx context.Context) (*Comm, error) {
	if c == nil {
		return nil, ErrNil
	}
	c.ep.Engine.Lock()
	defer c.ep.Engine.Unlock()
	d, err := c.shrink(ctx)
	return d, c.Wrap("Shrink", err)
}

func (c *Comm) shrink(ctx context.Context) (*Comm, error) {
	if err := c.usable(); err != nil {
		return nil, err
	}
	if c.shrinking {
		return nil, errShrinking
	}
	c.shrinking = true
	defer func() { c.shrinking = false }()
	a := c.ep.agreement(agreementID{c.context, c.shrinks})
	a.comm = c
	for a.advance(); !a.committed; {
		if err := errors.Join(c.ep.Engine.Wait(ctx, &a.changed), c.ep.Engine.Err()); err != nil {
			return nil, err
		}
	}
	c.shrinks++
	var members []int
	for rank := range c.Size() {
		if a.held.has(rank) {
			members = append(members, rank)
		}
	}
	if !a.held.has(c.rank) || len(members) == 1 && c.evicted() {
		return nil, fmt.Errorf("%w: the other ranks have given this one up for dead", errs.ErrCanceled)
	}
	return c.Derive(a.held.context, members), nil
}

// evicted reports whether a member has cut this rank off. To such a rank the others
// all seem gone, but they carry on without it.
func (c *Comm) evicted() bool {
	for rank := range c.Size() {
		if errors.Is(c.Peer(rank).Err(), transport.ErrEvicted) {
			return true
		}
	}
	return false
}

func (a *agreement) send(to *engine.Peer, step uint16, context uint64) {
	to.Post(&engine.Header{Kind: engine.KindAgree, Code: step, ID: a.id.round, Scope: a.id.context, Place: context}, nil, transport.Urgent)
}

// advance takes the step that is due, if any.
func (a *agreement) advance() {
	c := a.comm
	if c == nil || a.committed {
		return
	}
	var coordinator *engine.Peer
	for rank := range c.Size() {
		if p := c.Peer(rank); p.Err() != nil {
			// Until all have joined, some may be waiting in a collective for this rank.
			p.Publish()
			if a.held == nil {
				c.revoke(c.nextCall, p.Err())
			}
		} else if coordinator == nil {
			coordinator = p
		}
	}
	if coordinator.Rank == c.ep.Engine.Rank() {
		a.coordinate()
	} else if a.joinedTo != coordinator {
		a.joinedTo = coordinator
		a.send(coordinator, stepJoin, 0)
	}
}

// others calls f for each other member that has not gone, until it returns false.
func (a *agreement) others(f func(p *engine.Peer) bool) bool {
	for rank := range a.comm.Size() {
		if p := a.comm.Peer(rank); rank != a.comm.rank && p.Err() == nil && !f(p) {
			return false
		}
	}
	return true
}

func (a *agreement) coordinate() {
	c, self := a.comm, a.comm.ep.Engine.Rank()
	living := make([]byte, (c.Size()+7)/8)
	for rank := range c.Size() {
		if c.Peer(rank).Err() == nil {
			living[rank/8] |= 1 << (rank % 8)
		}
	}
	switch {
	case a.held == nil && !a.others(func(p *engine.Peer) bool { p.Watch(); return a.joined[p.Rank] }):
		return
	case a.held == nil, a.original && !bytes.Equal(living, a.held.members):
		a.held, a.original = &proposal{c.ProposeContext(), living, self}, true
		a.propose()
	case a.held.from != self:
		a.held.from = self
		a.propose()
	}
	if a.others(func(p *engine.Peer) bool { return a.acknowledged[p.Rank] }) {
		a.others(func(p *engine.Peer) bool { a.send(p, stepCommit, a.held.context); return true })
		a.commit(c.ep.Engine)
	}
}

func (a *agreement) propose() {
	a.acknowledged = map[int]bool{}
	a.others(func(p *engine.Peer) bool {
		h := engine.Header{Kind: engine.KindAgree, Code: stepPropose, ID: a.id.round, Scope: a.id.context, Place: a.held.context}
		for rest := a.held.members; len(rest) > 0; {
			n := min(len(rest), p.Limits.Frame)
			if n == len(rest) {
				h.Flags = 1
			}
			p.Post(&h, rest[:n], transport.Urgent)
			h.Size, rest = h.Size+uint64(n), rest[n:]
		}
		return true
	})
}

func (a *agreement) commit(e *engine.Engine) {
	a.committed, a.acknowledged = true, nil
	e.Notify(&a.changed)
	// Ranks may have turned to this one while its own commit was on the way.
	for rank := range a.joined {
		if !a.original {
			a.send(e.Peer(rank), stepCommit, a.held.context)
		}
	}
}

var errOutOfStep = errors.New("a step that does not fit the agreement")

func (ep *Endpoint) onAgree(from *engine.Peer, h *engine.Header, body []byte) error {
	a := ep.agreement(agreementID{h.Scope, h.ID})
	switch current := a.held != nil && a.held.context == h.Place; {
	case h.Code == stepJoin && a.committed:
		a.send(from, stepCommit, a.held.context)
	case h.Code == stepJoin:
		a.joined[from.Rank] = true
	case a.comm == nil || !a.comm.group.Has(from.Rank) || h.Code > stepCommit:
		return errOutOfStep
	case h.Code == stepPropose:
		return a.onPropose(from, h, body)
	case h.Code == stepAcknowledge && current && a.acknowledged != nil:
		a.acknowledged[from.Rank] = true
	case h.Code == stepCommit && current && !a.committed:
		a.commit(ep.Engine)
	}
	a.advance()
	return nil
}

func (a *agreement) onPropose(from *engine.Peer, h *engine.Header, body []byte) error {
	group, members := a.comm.group, a.arriving[from.Rank]
	if h.Size != uint64(len(members)) || len(members)+len(body) > (group.size+7)/8 {
		return errOutOfStep
	}
	a.arriving[from.Rank] = append(members, body...)
	if h.Flags == 0 {
		return nil
	}
	members = a.arriving[from.Rank]
	delete(a.arriving, from.Rank)
	// A dead coordinator's proposal may arrive after its successor's.
	if !a.committed && (a.held == nil || group.Rank(from.Rank) >= group.Rank(a.held.from)) {
		a.held = &proposal{h.Place, members, from.Rank}
	}
	if a.held.context == h.Place {
		a.send(from, stepAcknowledge, h.Place)
	}
	return nil
}
