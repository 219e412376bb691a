package pt2pt

import (
	"errors"
	"fmt"

	"github.com/weft/weft/internal/base/errs"
	"github.com/weft/weft/internal/engine"
	"github.com/weft/weft/internal/transport"
)

// A rank whose collective fails tells every member, since any may be waiting for
// it, directly or not. Bad arguments reject that one call. A rank that gives up
// or is lost breaks every call from that one on, as the members are out of step.
//
// Revoke frame: Scope is the collective context, Place the call's number, Code
// and ID the Cause, and Size the world rank that first saw the failure.

type collectiveError struct {
	call     int
	cause    errs.Cause
	reporter int
}

func (v *collectiveError) breaks() bool { return !v.cause.Rejection() }

// notAfter compares call numbers, which wrap.
func notAfter(a, b int) bool { return (b-a)&MaxTag <= MaxTag/2 }

// collectiveErrors are those of one communicator's calls. It need not exist here yet.
type collectiveErrors struct {
	rejected map[int]*collectiveError
	broken   *collectiveError
}

func (vs *collectiveErrors) on(call int) *collectiveError {
	if v := vs.rejected[call]; v != nil {
		return v
	}
	if vs.broken != nil && notAfter(vs.broken.call, call) {
		return vs.broken
	}
	return nil
}

// errorOfCall returns the error that a collective call is known to end with.
func (ep *Endpoint) errorOfCall(context uint64, call int) error {
	vs := ep.collectiveErrors[context]
	if vs == nil {
		return nil
	}
	delete(vs.rejected, (call+MaxTag/2)&MaxTag) // long before its number recurs
	v := vs.on(call)
	if v == nil {
		return nil
	}
	if v.call != call {
		return fmt.Errorf("an earlier collective on this communicator failed: %w", v.cause.Err(v.reporter))
	}
	return v.cause.Err(v.reporter)
}

// revoke records and spreads a failure that this rank has seen itself.
func (c *Comm) revoke(call int, err error) {
	if c.ep.Engine.Err() != nil {
		return
	}
	v := &collectiveError{call, errs.CauseOf(err), c.ep.Engine.Rank()}
	if c.ep.record(c.context|collectiveBit, v) {
		c.sendRevoke(v, true)
	}
}

// sendRevoke sends an error to all the other members, or only to those that it is linked to.
func (c *Comm) sendRevoke(v *collectiveError, all bool) {
	h := engine.Header{
		Kind: engine.KindRevoke, Code: v.cause.Code, ID: v.cause.Rank,
		Scope: c.context | collectiveBit, Place: uint64(v.call), Size: uint64(v.reporter),
	}
	for rank := range c.Size() {
		if p := c.Peer(rank); rank != c.rank && (all || p.Linked()) {
			p.Post(&h, nil, transport.Urgent)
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
		vs.broken = v
	} else {
		vs.rejected[v.call] = v
	}
	if c := ep.comms[context&^collectiveBit]; c != nil {
		for _, k := range c.calls {
			if k.err == nil {
				k.err = ep.errorOfCall(context, k.number)
				ep.Engine.Notify(&k.progressed)
			}
		}
	}
	ep.discard(func(m *message) bool { return m.envelope.context == context && vs.on(int(m.envelope.tag)) != nil })
	return true
}

func (ep *Endpoint) onRevoke(_ *engine.Peer, h *engine.Header, _ []byte) error {
	v := &collectiveError{int(h.Place & MaxTag), errs.Cause{Code: h.Code, Rank: h.ID}, int(h.Size & MaxTag)}
	if size := ep.Engine.Size(); !v.cause.Valid(size) || v.reporter >= size || h.Scope&collectiveBit == 0 {
		return errors.New("a revoke with no such cause")
	}
	// Passing it on puts it ahead of anything that this rank does because of it,
	// such as leaving, which a neighbour would otherwise take for the cause.
	if c := ep.comms[h.Scope&^collectiveBit]; ep.record(h.Scope, v) && c != nil {
		c.sendRevoke(v, false)
	}
	return nil
}

// resendRevokes repeats the errors of a reporter that has died, perhaps before it had
// told everyone.
func (ep *Endpoint) resendRevokes(reporter int) {
	for context, vs := range ep.collectiveErrors {
		c := ep.comms[context&^collectiveBit]
		if c == nil {
			continue
		}
		for _, v := range vs.rejected {
			if v.reporter == reporter {
				c.sendRevoke(v, true)
			}
		}
		if vs.broken != nil && vs.broken.reporter == reporter {
			c.sendRevoke(vs.broken, true)
		}
	}
}

// Break fails c's collectives, pending and later, on this rank alone. The lock is held.
func (c *Comm) Break(cause errs.Cause, reporter int) {
	first := c.nextCall
	if len(c.calls) > 0 {
		first = c.calls[0].number
	}
	c.ep.record(c.context|collectiveBit, &collectiveError{first, cause, reporter})
}
