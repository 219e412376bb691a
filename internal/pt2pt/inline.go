package pt2pt

import (
	"github.com/weft/weft/internal/base/race"
	"github.com/weft/weft/internal/elem"
	"github.com/weft/weft/internal/engine"
	"github.com/weft/weft/internal/transport"
)

// The short messages of every call leave by trySend, and come from a neighbour by tryRecv.
// Each does all of its work or none, and what it declines takes an op or a handler.

// trySend sends a message that need not wait: it is eager, no other waits, and both its credit
// and the link allow it to go at once.
func (p *peerState) trySend(h transport.ShortHeader, buf elem.Buffer, flags transport.SendFlags) bool {
	size := buf.Len()
	if size > p.directBytes || charge(size) > p.credit {
		return false
	}
	switch link := p.Inline(); {
	case link == nil:
		if !p.TrySendBuffer(new(h.Header()), buf, flags) {
			return false
		}
	case link.SendShort(h, buf):
		p.SentInline(size)
	default:
		return false
	}
	p.credit -= charge(size)
	p.sentCount++
	return true
}

// missed is the size that tryRecv returns when it takes nothing.
const missed = -1

// tryRecv copies the frame at the front of a neighbour's ring to buf, if it is the message
// that is wanted and needs no more than that. The frame must be there, and no earlier
// receive may fit it.
func (p *peerState) tryRecv(want transport.ShortHeader, buf elem.Buffer) (size, tag int) {
	record := p.inbox.Peek()
	if len(record) < transport.ShortHeaderBytes {
		return missed, 0
	}
	h := transport.GetShortHeader((*[transport.ShortHeaderBytes]byte)(record))
	if tagOf(want) == AnyTag {
		want.Place = place(tagOf(h)&MaxTag, uint32(want.Place))
	}
	size, room := len(record)-transport.ShortHeaderBytes, buf.Len()
	if h != want || size > room || size < room && h.Scope&collectiveBit != 0 {
		return missed, 0
	}
	race.Acquire()
	p.inbox.Skip(record)
	p.ReceivedInline(size)
	p.arrivedCount++
	p.spent, p.freed = p.spent+charge(size), p.freed+charge(size)
	if body := record[transport.ShortHeaderBytes:]; buf.Scattered() || !elem.CopyWords(buf.Mem, body) {
		buf.Unpack(body, 0)
	}
	if p.inbox.HoldsEnough() {
		p.ReleaseInbox()
	}
	if p.freed >= p.returnAt {
		p.freedEnough()
	}
	p.outbox.Anticipate()
	return size, tagOf(h)
}

func tagOf(h transport.ShortHeader) int { return int(int32(h.Place >> 32)) }

// FillPosted gives the frames at the front of a neighbour's ring to posted receives, for
// whoever polls. It implements transport.InlineReceiver.
func (p *peerState) FillPosted() (enough bool) {
	for ep := p.ep; !enough && p.inbox.Ready() && transport.Kind(p.inbox.FirstByte()) == engine.KindEager; enough = ep.Engine.Enough() {
		size, tag := missed, 0
		o := p.posted.front()
		if o != nil && o.alloc == nil && ep.postedToAny.empty() {
			size, tag = p.tryRecv(o.header(), o.buf)
		}
		if size != missed {
			o.node.Remove()
		} else {
			o = p.receiverOfNext()
			if o == nil || o.alloc != nil {
				break
			}
			size, tag = p.tryRecv(o.header(), o.buf)
			if size == missed {
				break
			}
			o.unpost()
		}
		o.status = Status{o.comm.sourceOf(o.rank, p), tag, o.buf.Type.Count(size), int64(size)}
		if ep.observed && o.call == nil {
			o.observeMatch(p, p.numberArrival(0))
		}
		o.finish(nil)
	}
	return enough
}

// receiverOfNext returns the earliest posted receive that the frame at the front of a
// neighbour's ring fits, or nil.
func (p *peerState) receiverOfNext() *op {
	record := p.inbox.Peek()
	if len(record) < transport.ShortHeaderBytes || transport.Kind(record[0]) != engine.KindEager {
		return nil
	}
	h := transport.GetShortHeader((*[transport.ShortHeaderBytes]byte)(record))
	return p.ep.earliestPosted(p, envelope{h.Scope, int32(p.Rank), int32(tagOf(h) & MaxTag)})
}

// awaitSender lets a call that would wait for its receive do without posting it. It watches
// the rings for a moment, and returns the neighbour whose next frame is that call's to
// try for, or nil. The source is a rank of c, or AnySource.
func (c *Comm) awaitSender(source int, want transport.ShortHeader) *peerState {
	ep := c.ep
	if source != AnySource {
		source = c.group.World(source)
		if !ep.peers[source].Neighbour {
			return nil
		}
	}
	if !ep.unexpected.arrivals.Empty() && ep.unexpected.earliest(envelope{want.Scope, int32(source), int32(tagOf(want))}) != nil {
		return nil
	}
	rank := ep.Engine.AwaitFrame()
	if rank < 0 || rank != source && source != AnySource {
		return nil
	}
	p := &ep.peers[rank]
	if (!p.posted.empty() || !ep.postedToAny.empty()) && p.receiverOfNext() != nil {
		return nil
	}
	return p
}
