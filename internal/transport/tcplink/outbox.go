package tcplink

import (
	"github.com/weft/weft/internal/base/fifo"
	"github.com/weft/weft/internal/base/pool"
)

// An outbox holds a stream's bytes from when the link takes them until the peer has
// acknowledged them, so that they can be written again to another connection. It holds no more
// than the network and the two kernels do, and what the peer has yet to acknowledge of the rest.
//
// Positions count bytes from the start of the stream: first ≤ acked ≤ sent ≤ end.
type outbox struct {
	parts fifo.Queue[part] // the stream from first on, up to open
	open  []byte           // the last of it, at the end of what is used of chunk
	chunk *pool.Buffer
	loans int // how many of the parts are lent

	first, acked, sent, end uint64
	next, offset            int // where sent is: in which part, counting open as the last, and how far in
}

// A part is a run of short frames, or one long body.
type part struct {
	bytes  []byte
	buffer *pool.Buffer // to be given back with it
	lent   bool         // the bytes are the caller's
}

// Each chunk is twice as long as the last, so that a quiet link costs little.
const (
	minChunkBytes = 1 << 10
	maxChunkBytes = 64 << 10
)

// grow adds n bytes, for the caller to fill.
func (o *outbox) grow(n int) []byte {
	if cap(o.open)-len(o.open) < n {
		o.nextChunk(n)
	}
	at := len(o.open)
	o.open, o.end = o.open[:at+n], o.end+uint64(n)
	return o.open[at:]
}

func (o *outbox) nextChunk(atLeast int) {
	size := minChunkBytes
	if o.chunk != nil {
		size = min(2*len(o.chunk.B), maxChunkBytes)
		o.push(part{bytes: o.open, buffer: o.chunk})
	}
	o.chunk = pool.Get(max(size, atLeast))
	o.open = o.chunk.B[:0]
}

// borrow adds a body without copying it.
func (o *outbox) borrow(body []byte) {
	o.push(part{bytes: o.open})
	o.push(part{bytes: body, lent: true})
	o.open, o.end, o.loans = o.open[len(o.open):], o.end+uint64(len(body)), o.loans+1
}

func (o *outbox) push(p part) {
	o.parts.Push(p)
	o.advance(0)
}

// copyLast ends the latest loan, which nothing follows.
func (o *outbox) copyLast() { o.copy(o.parts.At(o.parts.Len() - 1)) }

func (o *outbox) copy(p *part) {
	p.buffer = pool.Copy(p.bytes)
	p.bytes, p.lent = p.buffer.B, false
	o.loans--
}

// LetGo ends every loan.
func (o *outbox) LetGo() {
	for i := o.parts.Len() - 1; o.loans > 0; i-- {
		if p := o.parts.At(i); p.lent {
			o.copy(p)
		}
	}
}

// Loans returns how many there are.
func (o *outbox) Loans() int { return o.loans }

// unsent returns the next bytes to write, which may not be all.
func (o *outbox) unsent() (a, b []byte) {
	switch o.parts.Len() - o.next {
	case 0:
		return o.open[o.offset:], nil
	case 1:
		b = o.open
	default:
		b = o.parts.At(o.next + 1).bytes
	}
	return o.parts.At(o.next).bytes[o.offset:], b
}

// advance notes that n more have been written.
func (o *outbox) advance(n int) {
	o.sent, o.offset = o.sent+uint64(n), o.offset+n
	for ; o.next < o.parts.Len() && o.offset >= len(o.parts.At(o.next).bytes); o.next++ {
		o.offset -= len(o.parts.At(o.next).bytes)
	}
}

// acknowledge drops what precedes a position, given modulo 2^32. It ignores one that is out of
// date, as in a frame that is sent again.
func (o *outbox) acknowledge(position uint32) {
	ahead := uint64(position - uint32(o.acked))
	if ahead == 0 || ahead > o.sent-o.acked {
		return
	}
	o.acked += ahead
	for o.next > 0 && o.first+uint64(len(o.parts.At(0).bytes)) <= o.acked {
		p := o.parts.Pop()
		o.first, o.next = o.first+uint64(len(p.bytes)), o.next-1
		pool.Put(p.buffer)
		if p.lent {
			o.loans--
		}
	}
	if o.acked == o.end {
		o.open, o.first, o.offset = o.chunk.B[:0], o.end, 0
	}
}

// rewind has writing go on from a position, and reports whether that is one that it holds.
func (o *outbox) rewind(position uint64) bool {
	if position < o.acked || position > o.sent {
		return false
	}
	o.acknowledge(uint32(position))
	o.sent, o.next, o.offset = o.first, 0, 0
	o.advance(int(position - o.first))
	return true
}
