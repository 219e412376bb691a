package pt2pt

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"

	"github.com/weft/weft/internal/base/errs"
	"github.com/weft/weft/internal/base/fifo"
)

// A context is a hash of the parent's and of the call that makes the communicator, so each member
// knows it on entering that call. No member finishes a Dup, a Split or a Shrink before all
// have entered. A context that a rank neither has nor expects is therefore one that it has freed
// or will never have, and it needs no record of those. Subsets have a rule of their own (subset.go).

// An origin is the kind of call that makes a context.
type origin byte

const (
	byCollective origin = iota
	byShrink
	bySubset
)

// contexts is what a rank knows of those for which it has no communicator.
type contexts struct {
	expected map[uint64]*creation // of the communicators that it is making
	retired  fifo.Queue[retiredContext]
	subsetSeries
}

// A retiredContext has lately gone out of use. Its errors are kept, for the members
// that are still inside one of its collectives.
type retiredContext struct {
	context uint64
	comm    *Comm // nil if it could not be made
}

const retiredContexts = 16

// childContext returns that of the communicator which a call on c makes.
func (c *Comm) childContext(by origin, call, variant uint64) uint64 {
	b := append(make([]byte, 0, 32), byte(by))
	for _, word := range [...]uint64{c.context, call, variant} {
		b = binary.LittleEndian.AppendUint64(b, word)
	}
	return hash(b) &^ (subsetBit | collectiveBit)
}

func hash(b []byte) uint64 {
	sum := sha256.Sum256(b)
	return binary.LittleEndian.Uint64(sum[:])
}

// lacks reports whether this rank has done with the communicator of a context, or will never have it.
func (ep *Endpoint) lacks(context uint64) bool {
	context &^= collectiveBit
	if ep.comms[context] != nil || ep.expected[context] != nil {
		return false
	}
	return context&subsetBit == 0 || ep.subsetIsPast(context)
}

var errLacking = fmt.Errorf("%w: the receiver has freed the communicator, or never got it", errs.ErrClosed)

// unwanted returns the reason, if any, why no receive will ever be posted for a message.
func (ep *Endpoint) unwanted(v envelope) error {
	c, ofCall := ep.comms[v.context&^collectiveBit], v.context&collectiveBit != 0
	switch vs := ep.collectiveErrors[v.context|collectiveBit]; {
	case vs == nil:
	case vs.revoked != nil:
		return vs.revoked.err()
	case !ofCall:
	case vs.on(int(v.tag)) != nil:
		return ep.errorOfCall(v.context, int(v.tag))
	case vs.mayHaveForgotten(c, int(v.tag)):
		return errLongOver
	}
	if c == nil && ep.lacks(v.context) || c != nil && c.freed && !ofCall {
		return errLacking
	}
	return nil
}

// discardUnwanted gives back what the waiting messages of a context hold, if nothing can receive them.
func (ep *Endpoint) discardUnwanted(context uint64) {
	ep.discard(func(m *message) bool {
		return m.envelope.context|collectiveBit == context|collectiveBit && ep.unwanted(m.envelope) != nil
	})
}

// retireContext puts a context out of use. Its communicator is nil if that could not be made.
func (ep *Endpoint) retireContext(context uint64, c *Comm) {
	delete(ep.comms, context)
	delete(ep.expected, context)
	ep.discardUnwanted(context)
	ep.retired.Push(retiredContext{context, c})
	if ep.retired.Len() > retiredContexts {
		delete(ep.collectiveErrors, ep.retired.Pop().context|collectiveBit)
	}
	ep.leaveAgreements(context, c)
}

// commOf returns the communicator of a collective context, even if it has lately been retired, or nil.
func (ep *Endpoint) commOf(context uint64) *Comm {
	if c := ep.comms[context&^collectiveBit]; c != nil {
		return c
	}
	if r := ep.findRetired(context); r != nil {
		return r.comm
	}
	return nil
}

func (ep *Endpoint) findRetired(context uint64) *retiredContext {
	for r := range ep.retired.All() {
		if r.context|collectiveBit == context {
			return r
		}
	}
	return nil
}
