package tcplink

import (
	"encoding/binary"
	"slices"
	"time"

	"github.com/weft/weft/internal/base/clock"
	"github.com/weft/weft/internal/base/race"
	"github.com/weft/weft/internal/elem"
	"github.com/weft/weft/internal/transport"
)

// A frame on the data connection is framed as package tcp frames anything:
//
//	length of the rest (4) | seen (4) | header (32) | body
//
// Seen is the count of bytes that the sender has read, modulo 2^32, so that an
// answer cancels a knock.
const (
	lengthBytes = 4
	headerAt    = 8
	bodyAt      = headerAt + transport.HeaderBytes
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
	// A full socket is given longer, since one read of a peer that is polling takes that.
	blockedKnockDelay = 600 * time.Microsecond
)

// writer is the sending half of a link.
type writer struct {
	out     []byte // taken and not yet written, from outAt on
	outAt   int
	held    []byte // the rest of a Data frame's body, which follows out
	blocked bool
	sent    uint64 // bytes written to the socket

	burst burst

	seen      uint64 // how far the peer is known to have read
	urgentEnd uint64 // where the last urgent frame ends
	unread    bool
	knocked   uint64
	since     clock.Time // when the present knock became pending, or zero
}

func (l *link) Send(h *transport.Header, body elem.Buffer, flags transport.SendFlags) transport.State {
	if l.socket == nil || l.blocked {
		l.Open()
		return transport.Refused | l.State()
	}
	race.Release()
	at, size := len(l.out), body.Len()
	l.out = append(l.out, make([]byte, bodyAt)...)
	binary.LittleEndian.PutUint64(l.out[at:], uint64(bodyAt-lengthBytes+size)|l.received<<32)
	h.Put(l.out[at+headerAt:])
	if flags&transport.Urgent != 0 {
		l.unread, l.urgentEnd = true, l.sent+uint64(len(l.out)-l.outAt+size)
	}
	if size > copyBytes && !body.Scattered() && (flags&transport.Mergeable == 0 || size > mergeCopyBytes) {
		l.held = body.Mem
		l.write()
		if h.Kind != transport.Data {
			l.LetGo()
		}
		return l.State()
	}
	l.out = slices.Grow(l.out, size)[:len(l.out)+size]
	body.Pack(l.out[at+bodyAt:], 0)
	switch {
	case len(l.out) >= mergeBytes || flags&(transport.Mergeable|transport.Deferred) == 0:
		l.write()
	case flags&transport.Deferred == 0 && !l.burst.add(clock.Now(), l.mesh.polls, at == 0):
		l.write()
		l.burst.since = clock.Now()
	}
	return l.State()
}

// write gives the socket as much as it takes, in one call.
func (l *link) write() {
	if l.burst.heldAt != 0 {
		l.burst.release(clock.Now())
	}
	n, err := l.socket.write(l.out[l.outAt:], l.held)
	if err != nil {
		// The peer is gone. What it sent may still be there to read, and its end
		// is reported after that.
		n = len(l.out) - l.outAt + len(l.held)
	}
	if n > 0 && l.blocked {
		l.since = 0
	}
	l.sent += uint64(n)
	l.outAt += n
	if l.outAt >= len(l.out) {
		l.held = l.held[l.outAt-len(l.out):]
		l.out, l.outAt = l.out[:0], 0
	}
	if len(l.held) == 0 {
		l.held = nil
	}
	l.blocked = len(l.out) > 0 || l.held != nil
	if !l.blocked {
		l.watchRoom(false)
	}
}

func (l *link) Flush() transport.State {
	if l.socket != nil && (len(l.out) > 0 || l.held != nil) {
		l.write()
	}
	return l.State()
}

func (l *link) LetGo() {
	l.out = append(l.out, l.held...)
	l.held = nil
}

func (l *link) State() (s transport.State) {
	if l.unread && l.seen >= l.urgentEnd {
		l.unread, l.since = false, 0
	}
	if l.ending || l.received < l.expected {
		s |= transport.Expecting
	}
	if l.held != nil {
		s |= transport.Holding
	}
	switch {
	case l.socket == nil:
		return s
	case l.blocked:
		s |= transport.Blocked
	case len(l.out) > 0:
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
	if l.blocked {
		wait = blockedKnockDelay
	}
	if !force && now.Sub(l.since) < wait || l.State()&transport.KnockPending == 0 {
		return false
	}
	l.knocked, l.since = l.sent, 0
	l.unread = l.unread && l.sent < l.urgentEnd
	l.knock.Store(l.sent)
	l.promptWriter()
	return true
}
