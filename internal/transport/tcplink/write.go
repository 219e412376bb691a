package tcplink

import (
	"encoding/binary"
	"time"

	"github.com/weft/weft/internal/base/clock"
	"github.com/weft/weft/internal/base/race"
	"github.com/weft/weft/internal/elem"
	"github.com/weft/weft/internal/transport"
)

// A frame on the data connection is:
//
//	length of the rest (4) | seen (4) | header (32) | body
//
// Seen is the count of bytes that the sender has read, modulo 2^32. It acknowledges them, and
// cancels a knock. A frame that ends there does no more than that. The top bit of the length
// asks for such an acknowledgement once the frame has been read.
const (
	lengthBytes = 4
	headerAt    = 8
	bodyAt      = headerAt + transport.HeaderBytes

	ackLength = headerAt - lengthBytes
	wantsAck  = 1 << 31
)

const (
	// copyBytes is the longest body that is cheaper copied behind its header
	// than given to the kernel as a second part.
	copyBytes = 2 << 10
	// mergeCopyBytes is the same for a body whose copying may save a whole write.
	mergeCopyBytes = 16 << 10

	// mergeBytes is how much may wait for a write.
	mergeBytes = 32 << 10

	// knockDelay is how long a peer may leave an urgent frame unanswered before it
	// is taken to be outside the library.
	knockDelay = 50 * time.Microsecond
	// A full socket or a lent body is given longer, since one read of a peer that is polling takes that.
	longKnockDelay = 600 * time.Microsecond
)

// writer is the sending half of a link.
type writer struct {
	outbox
	blocked bool
	burst   burst
	told    uint64 // how many of the peer's bytes have been acknowledged

	urgentEnd uint64 // where the last urgent or lent frame ends
	unread    bool
	hurried   bool // an urgent one is unread
	knocked   uint64
	since     clock.Time // when the present knock became pending, or zero
}

func (l *link) Send(h *transport.Header, body elem.Buffer, flags transport.SendFlags) transport.State {
	if !l.flowing || l.blocked || l.ending {
		l.Open()
		return transport.Refused | l.State()
	}
	race.Release()
	size, alone, lent := body.Len(), l.sent == l.end, flags&transport.Lent != 0
	if flags&(transport.Urgent|transport.Lent) != 0 {
		l.unread, l.urgentEnd, l.hurried = true, l.end+uint64(bodyAt+size), l.hurried || !lent
	}
	length := uint32(bodyAt - lengthBytes + size)
	if lent {
		length |= wantsAck
	}
	if lent || size > copyBytes && !body.Scattered() && (flags&transport.Mergeable == 0 || size > mergeCopyBytes) {
		h.Put(l.begin(bodyAt, length))
		l.borrow(body.Mem)
		l.write()
		if !lent {
			l.copyLast() // while the peer reads it
		}
		return l.State()
	}
	frame := l.begin(bodyAt+size, length)
	h.Put(frame)
	body.Pack(frame[transport.HeaderBytes:], 0)
	switch {
	case l.end-l.sent >= mergeBytes || flags&(transport.Mergeable|transport.Deferred) == 0:
		l.write()
	case flags&transport.Deferred == 0 && !l.burst.add(clock.Now(), l.mesh.polls, alone):
		l.write()
		l.burst.since = clock.Now()
	}
	return l.State()
}

// begin adds the first n bytes of a frame, and returns those from its header on.
func (l *link) begin(n int, length uint32) []byte {
	frame := l.grow(n)
	binary.LittleEndian.PutUint64(frame, uint64(length)|l.received<<32)
	l.told = l.received
	return frame[headerAt:]
}

// queueAck adds a bare acknowledgement, which the next Flush writes.
func (l *link) queueAck() {
	l.begin(headerAt, ackLength)
	l.mesh.host.StateChanged(l.rank)
}

// write gives the socket as much as it takes.
func (l *link) write() {
	if l.burst.heldAt != 0 {
		l.burst.release(clock.Now())
	}
	for hadRoom := !l.secured.hasUnwritten() || l.secured.flush(); hadRoom && l.sent < l.end; {
		a, b := l.unsent()
		n, _ := l.socket.write(a, b) // the reader meets the same error, after what has arrived
		if n > 0 && l.blocked {
			l.since = 0
		}
		l.advance(n)
		hadRoom = n == len(a)+len(b) && !l.secured.hasUnwritten()
	}
	l.blocked = l.sent < l.end || l.secured.hasUnwritten()
	if !l.blocked {
		l.watchRoom(false)
	}
}

func (l *link) Flush() transport.State {
	if l.flowing && (l.blocked || l.sent < l.end) {
		l.write()
	}
	return l.State()
}

func (l *link) State() (s transport.State) {
	if l.unread && l.acked >= l.urgentEnd {
		l.unread, l.hurried, l.since = false, false, 0
	}
	if l.ending || l.received < l.expected || !l.flowing && l.socket != nil {
		s |= transport.Expecting
	}
	if l.loans > 0 {
		s |= transport.Holding
	}
	switch {
	case !l.flowing:
		return s
	case l.blocked:
		s |= transport.Blocked
	case l.sent < l.end:
		s |= transport.Buffered
	}
	if (l.unread || l.blocked) && l.knocked != l.sent {
		s |= transport.KnockPending
	}
	return s
}

func (l *link) Knock(now clock.Time, force bool) bool {
	if l.since == 0 {
		l.since = now
	}
	wait := knockDelay
	if l.blocked || !l.hurried {
		wait = longKnockDelay
	}
	if !force && now.Sub(l.since) < wait || l.State()&transport.KnockPending == 0 {
		return false
	}
	l.knocked, l.since = l.sent, 0
	l.unread = l.unread && l.sent < l.urgentEnd
	l.hurried = l.hurried && l.unread
	l.knock.Store(max(l.knock.Load(), l.sent))
	l.promptWriter()
	return true
}

func (l *link) watchRoom(on bool) {
	if l.forRoom != on && l.socket != nil {
		l.forRoom = on
		l.socket.watchRoom(on)
	}
}
