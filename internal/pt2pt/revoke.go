package pt2pt

import (
	"errors"
	"slices"
	"strings"

	"github.com/weft/weft/internal/base/errs"
	"github.com/weft/weft/internal/engine"
	"github.com/weft/weft/internal/transport"
)

// A rank whose collective fails tells the other members, since any may be waiting for
// it, directly or not. Each member passes the news to those that it is linked to, and to the next
// that remains. That takes at most one new link for each. A member that it misses, because
// one before it has no such communicator, hears in answer to an inquiry.
//
// A receive makes no inquiry, so the rank that revokes a whole communicator tells every
// member itself. If it dies, so does each that has heard.
//
// Revoke frame: Scope is the collective context, Place the call's number, Code
// and ID the Cause, and Size the world rank that first saw the failure. The body is
// what that rank found wrong with the arguments.

const (
	maxDetailBytes = 512
	revokesFlag    = 1 // it ends the whole communicator
)

func (v *collectiveError) send(p *engine.Peer, context uint64) {
	h := engine.Header{Kind: engine.KindRevoke, Code: v.cause.Code, ID: v.cause.Rank, Scope: context | collectiveBit, Place: uint64(v.call), Size: uint64(v.reporter)}
	if v.revokes {
		h.Flags = revokesFlag
	}
	p.Post(&h, []byte(v.detail[:min(len(v.detail), p.Limits.Frame, maxDetailBytes)]), transport.Urgent)
}

// Revoke fails c's transfers and collectives, pending and later, on every member.
func (c *Comm) Revoke() error {
	if c == nil {
		return ErrNil
	}
	c.ep.Engine.Lock()
	defer c.ep.Engine.Unlock()
	if err := c.closed(); err != nil {
		return c.Wrap("Revoke", err)
	}
	c.report(0, errs.ErrRevoked)
	return nil
}

// report records and spreads a failure that this rank has seen itself.
func (c *Comm) report(call int, err error) {
	if c.ep.Engine.Err() != nil {
		return
	}
	v := &collectiveError{call: call, cause: errs.CauseOf(err), reporter: c.ep.Engine.Rank()}
	v.revokes = v.cause.Revocation()
	if !v.breaks() {
		v.detail = err.Error()
	}
	if c.ep.record(c.context|collectiveBit, v) {
		c.spread(c.context, v)
	}
}

// spread passes an error of a context on among c's members.
func (c *Comm) spread(context uint64, v *collectiveError) {
	e, next := c.ep.Engine, c.successor()
	toAll := v.revokes && (v.reporter == e.Rank() || died(e.Peer(v.reporter)))
	for rank := range c.Size() {
		if p := c.Peer(rank); rank != c.rank && (toAll || rank == next || p.Linked()) {
			v.send(p, context)
		}
	}
}

func died(p *engine.Peer) bool { return p.Err() != nil && !engine.Left(p.Err()) }

// successor returns the next member that has not gone, which is at last the caller.
func (c *Comm) successor() int {
	for rank := (c.rank + 1) % c.Size(); ; rank = (rank + 1) % c.Size() {
		if rank == c.rank || c.Peer(rank).Err() == nil {
			return rank
		}
	}
}

func (ep *Endpoint) onRevoke(from *engine.Peer, h *engine.Header, body []byte) error {
	detail := strings.ToValidUTF8(string(body[:min(len(body), maxDetailBytes)]), "")
	v := &collectiveError{int(h.Place & MaxTag), errs.Cause{Code: h.Code, Rank: h.ID}, int(h.Size & MaxTag), detail, h.Flags&revokesFlag != 0}
	v.revokes = v.revokes || v.cause.Revocation()
	if size := ep.Engine.Size(); !v.cause.Valid(size) || v.reporter >= size || h.Scope&collectiveBit == 0 {
		return errors.New("a revoke with no such cause")
	}
	if v.forgoes() {
		v.cause, _ = from.Weigh(v.cause, v.reporter) // it matters who gave up, whatever the cause
	} else {
		v.cause, v.reporter = from.Weigh(v.cause, v.reporter)
	}
	context := h.Scope &^ collectiveBit
	switch c := ep.commOf(h.Scope); {
	case c != nil:
		c.hear(v)
	case ep.lacks(context):
		ep.revokeForgotten(context, v)
	case v.forgoes() && ep.expected[context] != nil:
		ep.expected[context].hear(v)
	default:
		ep.record(h.Scope, v)
	}
	return nil
}

// hear takes another rank's error. Passing it on puts it ahead of anything that this rank does
// because of it, such as leaving, which a neighbour would otherwise take for the cause.
func (c *Comm) hear(v *collectiveError) {
	if v.concerns(c) && c.ep.record(c.context|collectiveBit, v) {
		c.spread(c.context, v)
	}
}

// revokeForgotten fails the transfers that were started on a communicator which has since been forgotten.
func (ep *Endpoint) revokeForgotten(context uint64, v *collectiveError) {
	if !v.revokes {
		return
	}
	ops := ep.waiting()
	for rank := range ep.peers {
		ops = append(ops, ep.peers[rank].transfers()...)
	}
	if i := slices.IndexFunc(ops, func(o *op) bool { return o.comm.context == context }); i >= 0 && v.concerns(ops[i].comm) {
		ops[i].comm.abandonTransfers(v.err())
	}
}

// resendRevokes follows the end of a rank, which may have been the one to pass errors on from
// this one. They then go to the member after it.
func (ep *Endpoint) resendRevokes(gone *engine.Peer) {
	for context, vs := range ep.collectiveErrors {
		c := ep.commOf(context)
		if c == nil || !c.group.Has(gone.Rank) {
			continue
		}
		ahead := func(rank int) int { return (rank - c.rank + c.Size()) % c.Size() }
		switch next := c.successor(); {
		case vs.revoked != nil && vs.revoked.reporter == gone.Rank && died(gone):
			c.spread(context, vs.revoked)
		case ahead(c.group.Rank(gone.Rank)) < ahead(next):
			for _, v := range vs.all() {
				v.send(c.Peer(next), context)
			}
		}
	}
}
