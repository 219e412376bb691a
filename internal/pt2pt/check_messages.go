package pt2pt

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/weft/weft/internal/base/fifo"
	"github.com/weft/weft/internal/engine"
	"github.com/weft/weft/internal/transport"
)

// A note with its line follows each message. One that is never received is reported by its
// receiver as that leaves, or by its sender if the receiver has left before it came.

// notesPerRead is how often a receiver says how far it has read, so that the sender can forget.
const notesPerRead = 256

type messageID struct {
	source int
	number uint64
}

// A stray is a message that no receive has taken.
type stray struct {
	number  uint64
	context uint64
	tag     int
	bytes   int64
	line    string
	noted   bool
}

// unread holds the eager messages that a peer may have yet to read. The send of any other waits for it.
type unread struct{ messages fifo.Queue[stray] }

func (u *unread) forget(upTo uint64) {
	for u.messages.Len() > 0 && u.messages.At(0).number <= upTo {
		u.messages.Pop()
	}
}

func (k *checker) sent(o *op, p *peerState, eager bool) {
	line := o.seen.site.String()
	if u := &k.peers[p.Rank].messages; eager && u.Len() < maxWatched {
		u.Push(stray{p.numberedOut, o.comm.context, o.tag, int64(o.buf.Len()), line, true})
	}
	k.tell(p, &engine.Header{Code: noteMessage, Size: p.numberedOut}, nil, line)
}

// unmatched follows the arrival of a message that finds no receive. The checker may be nil.
func (k *checker) unmatched(l *label) {
	if k != nil && l.serial != 0 && len(k.strays) < maxWatched {
		k.strays[messageID{l.from.Rank, l.serial}] = &stray{number: l.serial, context: l.envelope.context, tag: int(l.envelope.tag), bytes: l.size}
	}
}

// accountFor follows the receiving, withdrawal or revoking of a message. The checker may be nil.
func (k *checker) accountFor(from *peerState, number uint64) {
	if k != nil {
		delete(k.strays, messageID{from.Rank, number})
	}
}

// lineOf returns that which has sent a waiting message, if it is known. The checker may be nil.
func (k *checker) lineOf(l *label) string {
	if k == nil || k.strays[messageID{l.from.Rank, l.serial}] == nil {
		return ""
	}
	return k.strays[messageID{l.from.Rank, l.serial}].line
}

func (k *checker) onMessageNote(from *peerState, number uint64, line string) {
	if s := k.strays[messageID{from.Rank, number}]; s != nil {
		s.line, s.noted = line, true
	}
	if number%notesPerRead == 0 {
		from.Post(&engine.Header{Kind: engine.KindCheck, Code: noteRead, Size: number}, nil, 0)
	}
}

// confirmReading tells each sender which of its messages this rank answers for, as it leaves. A
// stray whose note has yet to come is the sender's to report.
func (k *checker) confirmReading() {
	for rank := range k.peers {
		p := &k.ep.peers[rank]
		read := p.numberedIn
		if s := k.strays[messageID{rank, read}]; s != nil && !s.noted && p.Err() == nil {
			delete(k.strays, messageID{rank, read})
			read--
		}
		if read > 0 && rank != k.ep.Engine.Rank() {
			p.Post(&engine.Header{Kind: engine.KindCheck, Code: noteRead, Size: read}, nil, transport.Urgent)
		}
	}
}

func (k *checker) reportStray(s *stray, from, to int) {
	where := ""
	if s.context != worldContext {
		where = " on " + nameOf("communicator", s.context)
	}
	k.report(mistake{"a message was never received", s.line},
		fmt.Sprintf("rank %d sent %d bytes%s to rank %d with tag %d%s", from, s.bytes, at(s.line), to, s.tag, where))
}

func (k *checker) reportStrays() {
	for _, id := range slices.SortedFunc(maps.Keys(k.strays), func(a, b messageID) int { return cmp.Or(a.source-b.source, cmp.Compare(a.number, b.number)) }) {
		k.reportStray(k.strays[id], id.source, k.ep.Engine.Rank())
	}
}

// reportUnread follows the end of a peer.
func (k *checker) reportUnread(p *engine.Peer) {
	e := k.ep.Engine
	for u := &k.peers[p.Rank].messages; u.Len() > 0; {
		s := u.Pop()
		if engine.Left(p.Err()) && len(e.Deaths()) == 0 && !k.failed[s.context] {
			k.reportStray(&s, e.Rank(), p.Rank)
		}
	}
}
