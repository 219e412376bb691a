package pt2pt

import (
	"github.com/weft/weft/internal/elem"
	"github.com/weft/weft/internal/profile"
)

// This file has what collectives tell the observers (observe.go).

// beginCollective is for one that is about to have its place in c's order, or has just been given it.
func (c *Comm) beginCollective(d Digest, bytes int) *profile.Span {
	if !c.ep.observed {
		return nil
	}
	return c.beginObservedCollective(d, bytes)
}

func (c *Comm) beginObservedCollective(d Digest, bytes int) *profile.Span {
	c.numbered++
	role := profile.Whole
	if c.owner != "" {
		role = profile.Continuation
	} else if k := c.ep.checker; k != nil {
		k.called(c, d)
	}
	kind := profile.Collective
	if k := d.kind(); k == Barrier || k == Dup || k == Split || bytes > 0 && (k == Allreduce || k == Allgather || k == Alltoall) {
		kind = profile.Exchange
	}
	span := c.ep.Profile.Begin(kind, role)
	event := span.Operation()
	event.Address(c.context, profile.NoPeer, -1)
	event.Number(c.numbered)
	if span != nil && bytes > 0 && d.kind() != AllgathervInto && c.owner == "" {
		event.Count(int64(bytes))
		if d.kind() == Alltoall || d.kind() == ReduceScatter {
			bytes /= c.Size()
		}
		c.countTraffic(event, d, func(int) int { return bytes })
	}
	return span
}

// endSpan follows a blocking collective.
func (c *Comm) endSpan(err error) {
	if c.span != nil {
		c.span.Done(err)
		c.span.End()
		c.span = nil
	}
}

// countTraffic counts a collective as if each member sent its share straight to those that need it.
// It returns the sum.
func (c *Comm) countTraffic(event profile.Ref, d Digest, bytesFor func(rank int) int) (sum int64) {
	for to := range c.Size() {
		if d.reaches(c.rank, to) {
			bytes := int64(bytesFor(to))
			event.Moved(c.group.World(to), profile.Traffic{Sent: bytes})
			sum += bytes
		}
	}
	return sum
}

// reaches reports whether one member's data is for another.
func (d Digest) reaches(from, to int) bool {
	switch d.kind() {
	case Bcast, BcastValue, Scatter, Scatterv, ScattervInto, ScatterValues:
		return from == d.root() && from != to
	case Reduce, Gather, Gatherv, GathervInto, GatherValues:
		return to == d.root() && from != to
	case Scan, Exscan:
		return from < to
	}
	return from != to
}

// CountParts tells a profile how much the caller has for each member, in a blocking call whose
// shape does not say.
func (k *Call) CountParts(bytesFor func(rank int) int) {
	if span := k.comm.span; span != nil && k.err == nil {
		span.Count(k.comm.countTraffic(span.Ref, k.digest, bytesFor))
	}
}

// An Observable schedule tells more of its arguments than its shape does.
type Observable interface {
	// Buffers returns memory that the call only reads on the given rank, and memory that it writes.
	Buffers(rank int) (input, result elem.Buffer)
	// PartBytes is for CountParts. It returns zero if the shape says.
	PartBytes(rank int) int
}

// beginNonblocking is beginCollective for a call that has a request.
func (c *Comm) beginNonblocking(shape *Shape, s Schedule, r *Request) *profile.Span {
	span := c.beginObservedCollective(shape.digest(), shape.Bytes)
	*r.pendingOp().observation() = observation{event: span.Operation()}
	var input, result elem.Buffer
	if s, ok := s.(Observable); ok {
		input, result = s.Buffers(c.rank)
		if span != nil {
			span.Count(c.countTraffic(span.Ref, shape.digest(), s.PartBytes))
		}
	}
	if k := c.ep.checker; k != nil {
		k.watch(r, k.newFlight(input, result))
	}
	return span
}

// beginAgreement is for Shrink and Agree, which are numbered apart from c's collectives.
func (c *Comm) beginAgreement() *profile.Span {
	span := c.ep.Profile.Begin(profile.Collective, profile.Whole)
	span.Operation().Address(c.context|collectiveBit, profile.NoPeer, -1)
	span.Operation().Number(c.agreed + 1)
	return span
}
