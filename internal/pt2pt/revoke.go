package pt2pt

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/weft/weft/internal/base/errs"
	"github.com/weft/weft/internal/engine"
	"github.com/weft/weft/internal/transport"
)

// A rank whose collective fails tells the other members, since any may be waiting for
// it, directly or not. Bad arguments reject that one call. A rank that gives up
// or is lost breaks every call from that one on, as the members are out of step.
//
// Each member passes the news to those that it is linked to, and to the next that remains.
// So it reaches all, and takes at most one new link for each. A member that it misses
// hears in answer to an inquiry.
//
// Revoke frame: Scope is the collective context, Place the call's number, Code
// and ID the Cause, and Size the world rank that first saw the failure. The body is
// what that rank found wrong with the arguments.

type collectiveError struct {
	call     int
	cause    errs.Cause
	reporter int
	detail   string
}

const maxDetailBytes = 512

func (v *collectiveError) err() error {
	err := v.cause.Err(v.reporter)
	if v.detail == "" {
		return err
	}
	return errs.Describe(err, fmt.Sprintf("as rank %d found, %s", v.reporter, v.detail))
}

func (v *collectiveError) send(p *engine.Peer, context uint64) {
	h := engine.Header{Kind: engine.KindRevoke, Code: v.cause.Code, ID: v.cause.Rank, Scope: context, Place: uint64(v.call), Size: uint64(v.reporter)}
	p.Post(&h, []byte(v.detail[:min(len(v.detail), p.Limits.Frame, maxDetailBytes)]), transport.Urgent)
}

func (v *collectiveError) breaks() bool { return !v.cause.Rejection() }

// notAfter compares call numbers, which wrap.
func notAfter(a, b int) bool { return (b-a)&MaxTag <= MaxTag/2 }

// collectiveErrors are those of one communicator's calls. It need not exist here yet.
type collectiveErrors struct {
	rejected map[int]*collectiveError
	latest   int                // of those
	broken   []*collectiveError // each from an earlier call on than the one before it
}

func (vs *collectiveErrors) all() []*collectiveError {
	if vs == nil {
		return nil
	}
	return slices.AppendSeq(slices.Clone(vs.broken), maps.Values(vs.rejected))
}

// reach reports whether any is for the given call or a later one.
func (vs *collectiveErrors) reach(call int) bool {
	return vs != nil && (len(vs.broken) > 0 || len(vs.rejected) > 0 && notAfter(call, vs.latest))
}

// forgetOldErrors drops the rejections of calls that are far behind, long before their numbers recur.
func (c *Comm) forgetOldErrors() {
	if vs := c.ep.collectiveErrors[c.context|collectiveBit]; vs != nil {
		maps.DeleteFunc(vs.rejected, func(call int, _ *collectiveError) bool { return notAfter(call, c.nextCall-forgetCalls) })
	}
}

const forgetCalls = 1 << 24

func (vs *collectiveErrors) on(call int) *collectiveError {
	if vs == nil {
		return nil
	}
	if v := vs.rejected[call]; v != nil {
		return v
	}
	for _, v := range vs.broken {
		if notAfter(v.call, call) {
			return v
		}
	}
	return nil
}

// errorOfCall returns the error that a collective call is known to end with.
func (ep *Endpoint) errorOfCall(context uint64, call int) error {
	vs := ep.collectiveErrors[context]
	if vs == nil {
		return nil
	}
	v := vs.on(call)
	if v == nil {
		return nil
	}
	if c := ep.comms[context&^collectiveBit]; v.call != call && (c == nil || v.call != c.setupNumber()) {
		return fmt.Errorf("an earlier collective on this communicator failed: %w", v.err())
	}
	return v.err()
}

// revoke records and spreads a failure that this rank has seen itself.
func (c *Comm) revoke(call int, err error) {
	if c.ep.Engine.Err() != nil {
		return
	}
	v := &collectiveError{call: call, cause: errs.CauseOf(err), reporter: c.ep.Engine.Rank()}
	if !v.breaks() {
		v.detail = err.Error()
	}
	if c.ep.record(c.context|collectiveBit, v) {
		c.spread(v)
	}
}

// spread passes an error on.
func (c *Comm) spread(v *collectiveError) {
	next := c.successor()
	for rank := range c.Size() {
		if p := c.Peer(rank); rank != c.rank && (rank == next || p.Linked()) {
			v.send(p, c.context|collectiveBit)
		}
	}
}

// successor returns the next member that has not gone, which is at last the caller.
func (c *Comm) successor() int {
	for rank := (c.rank + 1) % c.Size(); ; rank = (rank + 1) % c.Size() {
		if rank == c.rank || c.Peer(rank).Err() == nil {
			return rank
		}
	}
}

// record applies an error, and reports whether it is news.
func (ep *Endpoint) record(context uint64, v *collectiveError) bool {
	vs := ep.collectiveErrors[context]
	if vs == nil {
		vs = &collectiveErrors{rejected: map[int]*collectiveError{}}
		ep.collectiveErrors[context] = vs
	}
	if known := vs.on(v.call); known != nil && (known.breaks() || !v.breaks()) {
		return false
	}
	if v.breaks() {
		vs.broken = append(vs.broken, v)
	} else {
		if len(vs.rejected) == 0 || notAfter(vs.latest, v.call) {
			vs.latest = v.call
		}
		vs.rejected[v.call] = v
	}
	if c := ep.comms[context&^collectiveBit]; c != nil {
		c.troubled = true
		for k := range c.underWay.All() {
			if k.err == nil && vs.on(k.number) != nil {
				k.err, k.halted = ep.errorOfCall(context, k.number), true
				k.wake()
			}
			if k.number == v.call && !v.breaks() {
				break
			}
		}
	}
	ep.discard(func(m *message) bool { return m.envelope.context == context && vs.on(int(m.envelope.tag)) != nil })
	return true
}

func (ep *Endpoint) onRevoke(_ *engine.Peer, h *engine.Header, body []byte) error {
	detail := strings.ToValidUTF8(string(body[:min(len(body), maxDetailBytes)]), "")
	v := &collectiveError{int(h.Place & MaxTag), errs.Cause{Code: h.Code, Rank: h.ID}, int(h.Size & MaxTag), detail}
	if size := ep.Engine.Size(); !v.cause.Valid(size) || v.reporter >= size || h.Scope&collectiveBit == 0 {
		return errors.New("a revoke with no such cause")
	}
	// Passing it on puts it ahead of anything that this rank does because of it,
	// such as leaving, which a neighbour would otherwise take for the cause.
	if c := ep.commOf(h.Scope); ep.record(h.Scope, v) && c != nil {
		c.spread(v)
	}
	return nil
}

// resendRevokes follows the end of a rank, which may have been the one to pass errors on from
// this one. They then go to the member after it.
func (ep *Endpoint) resendRevokes(gone int) {
	for context, vs := range ep.collectiveErrors {
		c := ep.commOf(context)
		if c == nil || !c.group.Has(gone) {
			continue
		}
		ahead := func(rank int) int { return (rank - c.rank + c.Size()) % c.Size() }
		if next := c.successor(); ahead(c.group.Rank(gone)) < ahead(next) {
			for _, v := range vs.all() {
				v.send(c.Peer(next), context)
			}
		}
	}
}

// Break fails c's collectives, pending and later, on this rank alone. The lock is held.
func (c *Comm) Break(cause errs.Cause, reporter int) {
	first := c.nextCall
	for k := range c.underWay.All() {
		if notAfter(k.number, first) {
			first = k.number
		}
	}
	c.ep.record(c.context|collectiveBit, &collectiveError{call: first, cause: cause, reporter: reporter})
}
