package pt2pt

import (
	"fmt"
	"slices"

	"github.com/weft/weft/internal/base/errs"
)

// A collectiveError is a failure that all the members of a communicator hear of. Bad arguments
// reject one call. A rank that gives up or is lost breaks every call from that one on, as the
// members are out of step. Revoke ends every call, and the program's messages too, as does a
// member's failure to make the communicator.
type collectiveError struct {
	call     int
	cause    errs.Cause
	reporter int
	detail   string
	revokes  bool
}

func (v *collectiveError) err() error {
	err := v.cause.Err(v.reporter)
	if v.forgoes() {
		return fmt.Errorf("the communicator has been %w, since rank %d could not make it: %w", errs.ErrRevoked, v.reporter, err)
	}
	if v.detail == "" {
		return err
	}
	return errs.Describe(err, fmt.Sprintf("as rank %d found, %s", v.reporter, v.detail))
}

// forgoes reports whether the reporter could not make the communicator.
func (v *collectiveError) forgoes() bool { return v.revokes && !v.cause.Revocation() }

// concerns is false for the error of a rank that gave c up, and was then left out of it.
func (v *collectiveError) concerns(c *Comm) bool { return !v.forgoes() || c.group.Has(v.reporter) }

func (v *collectiveError) breaks() bool { return v.revokes || !v.cause.Rejection() }

// notAfter compares call numbers, which wrap.
func notAfter(a, b int) bool { return (b-a)&MaxTag <= MaxTag/2 }

// collectiveErrors are those of one communicator. It need not exist here yet.
type collectiveErrors struct {
	rejected []*collectiveError // in the order of their calls
	broken   []*collectiveError // each from an earlier call on than the one before it
	revoked  *collectiveError
}

// keptRejections is how many outlast their calls, for the members that have yet to hear of them.
const keptRejections = 64

// lapCalls is how often even those go, which is long before their numbers recur.
const lapCalls = 1 << 24

var errLongOver = fmt.Errorf("%w: the collective is long over on the receiver", errs.ErrCanceled)

func (vs *collectiveErrors) all() []*collectiveError {
	switch {
	case vs == nil:
		return nil
	case vs.revoked != nil:
		return []*collectiveError{vs.revoked}
	}
	return slices.Concat(vs.broken, vs.rejected)
}

// search returns how many rejections are of calls before the given one, and whether that has one.
func (vs *collectiveErrors) search(call int) (int, bool) {
	return slices.BinarySearchFunc(vs.rejected, call, func(v *collectiveError, call int) int {
		return int(int32(v.call-call) << 1) // the sign of a difference of 31 bits
	})
}

// reach reports whether any is for the given call or a later one.
func (vs *collectiveErrors) reach(call int) bool {
	if vs == nil {
		return false
	}
	before, _ := vs.search(call)
	return vs.revoked != nil || len(vs.broken) > 0 || before < len(vs.rejected)
}

func (vs *collectiveErrors) on(call int) *collectiveError {
	if vs == nil {
		return nil
	}
	if vs.revoked != nil {
		return vs.revoked
	}
	if i, found := vs.search(call); found {
		return vs.rejected[i]
	}
	for _, v := range vs.broken {
		if notAfter(v.call, call) {
			return v
		}
	}
	return nil
}

// add reports whether an error is news.
func (vs *collectiveErrors) add(v *collectiveError) bool {
	switch known := vs.on(v.call); {
	case v.revokes && vs.revoked == nil:
		*vs = collectiveErrors{revoked: v}
	case known != nil && (known.breaks() || !v.breaks()):
		return false
	case !v.breaks():
		i, _ := vs.search(v.call)
		vs.rejected = slices.Insert(vs.rejected, i, v)
	case slices.ContainsFunc(vs.broken, func(b *collectiveError) bool { return notAfter(b.call, v.call) }):
		return false // the call was rejected as well
	default:
		vs.broken = append(vs.broken, v)
	}
	return true
}

// forgetRejections drops all but the latest of those before a call, once that is worth a copy.
func (vs *collectiveErrors) forgetRejections(next int) {
	if vs == nil {
		return
	}
	before, _ := vs.search(next)
	if old := before - keptRejections; old > 0 && 2*old >= len(vs.rejected) {
		vs.rejected = slices.Clone(vs.rejected[old:])
	}
}

// mayHaveForgotten reports whether a call of c is over, and older than the rejections that are kept.
func (vs *collectiveErrors) mayHaveForgotten(c *Comm, call int) bool {
	if c == nil || len(vs.rejected) < keptRejections || notAfter(vs.rejected[0].call, call) {
		return false
	}
	return !notAfter(c.nextCall, vs.rejected[keptRejections-1].call) && c.callNumbered(call) == nil
}

// endLap follows every lapCalls calls.
func (c *Comm) endLap() {
	c.laps++
	if vs := c.ep.collectiveErrors[c.context|collectiveBit]; vs != nil {
		old, _ := vs.search((c.nextCall - lapCalls) & MaxTag)
		vs.rejected = slices.Delete(vs.rejected, 0, old)
	}
}

// errorOfCall returns the error that a collective call is known to end with.
func (ep *Endpoint) errorOfCall(context uint64, call int) error {
	v := ep.collectiveErrors[context].on(call)
	if v == nil {
		return nil
	}
	if c := ep.comms[context&^collectiveBit]; v.call != call && !v.revokes && (c == nil || v.call != c.setupNumber()) {
		return fmt.Errorf("an earlier collective on this communicator failed: %w", v.err())
	}
	return v.err()
}

// record applies an error to a collective context, and reports whether it is news.
func (ep *Endpoint) record(context uint64, v *collectiveError) bool {
	ep.checker.excuse(context)
	vs, c := ep.collectiveErrors[context], ep.commOf(context)
	if vs == nil {
		vs = new(collectiveErrors)
		ep.collectiveErrors[context] = vs
	}
	if !v.breaks() && vs.mayHaveForgotten(c, v.call) || !vs.add(v) {
		return false
	}
	if c == nil || v.breaks() {
		ep.discardUnwanted(context)
	} else {
		c.discardCall(v.call)
	}
	if c != nil {
		c.apply(v)
		vs.forgetRejections(c.nextCall)
	}
	return true
}

// discardCall forgets the messages that wait for one call, without a look at any others.
func (c *Comm) discardCall(call int) {
	for rank := range c.Size() {
		v := envelope{c.context | collectiveBit, int32(c.group.World(rank)), int32(call)}
		for m := c.ep.unexpected.earliest(v); m != nil; m = c.ep.unexpected.earliest(v) {
			c.ep.forget(m)
		}
	}
}

// apply fails what a recorded error concerns.
func (c *Comm) apply(v *collectiveError) {
	c.troubled = true
	for k := range c.underWay.All() {
		if k.err != nil || !v.breaks() && k.number != v.call {
			continue
		}
		if err := c.ep.errorOfCall(c.context|collectiveBit, k.number); err != nil {
			k.err, k.halted = err, true
			k.wake()
		}
	}
	if v.revokes {
		c.revoked, c.ended, c.unusual = v.err(), true, true
		c.abandonTransfers(c.revoked)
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
