package shmlink

import (
	"encoding/binary"
	"fmt"
	"time"

	"github.com/weft/weft/internal/bell"
	"github.com/weft/weft/internal/clock"
	"github.com/weft/weft/internal/race"
	"github.com/weft/weft/internal/ring"
	"github.com/weft/weft/internal/transport"
	"github.com/weft/weft/shm"
)

// A frame is one ring record:
//
//	seen (4) | urgent (4) | header (32) | body
//
// Seen is how far the sender has read the opposite ring, so an answer settles a
// knock with no further traffic between processors. With the ring's own header,
// a body of up to 16 bytes fits one cache line. A Data frame pads its body to
// the next line, where copying is fastest.
const (
	urgentAt = 4
	headerAt = 8
	bodyAt   = headerAt + transport.HeaderBytes
	dataAt   = 56
)

// patience is how long a peer may leave an urgent frame unread before it is
// taken to be outside the library.
const patience = 15 * time.Microsecond

// blockedPatience is the same for a full ring, which a peer that is polling frees
// only a few pieces at a time.
const blockedPatience = 100 * time.Microsecond

// link is the pair of rings between this rank and one peer.
type link struct {
	in     ring.Reader
	out    ring.Writer
	mesh   *Mesh
	rank   int
	limits transport.Limits

	segment *shm.Segment // the peer's, which holds out
	lobby   *lobby       // the peer's
	rope    *bell.Rope
	slot    int // this rank's place in the peer's lobby
	ownSlot int // the peer's place in this rank's

	seen      uint32 // how far the peer is known to have read
	urgentEnd uint32 // where the last urgent frame ends, while unread is set
	unread    bool
	blocked   bool       // until Flush finds room, even if shorter frames pass meanwhile
	needed    int        // the record that did not fit, while blocked
	knockedAt uint32     // the position at which a blocked link last knocked
	since     clock.Time // when the peer was last seen to move, or zero

	cause error // set once the link must end
}

func bodyOffset(kind transport.Kind) int {
	if kind == transport.Data {
		return dataAt
	}
	return bodyAt
}

func (l *link) Send(h *transport.Header, body []byte, how transport.Manner) transport.State {
	at := bodyOffset(h.Kind)
	record := l.out.Reserve(at + len(body))
	if record == nil {
		return l.refuse(at + len(body))
	}
	copy(record[at:], body)
	h.Put(record[headerAt:])
	binary.LittleEndian.PutUint64(record, uint64(l.in.Position())|uint64(how&transport.Urgent)<<32)
	race.Release()
	l.out.Commit()

	// Commit is a full barrier. So either the peer's last poll before it sleeps
	// finds this frame, or the load in wake finds that it sleeps.
	if how&transport.Urgent == 0 {
		if l.lobby.interest.Load() != 0 {
			l.wake(transport.OnFrame)
		}
		return 0
	}
	if l.wake(transport.OnFrame | transport.OnUrgent) {
		return 0
	}
	l.unread, l.urgentEnd = true, l.out.Position()
	return transport.Owing
}

func (l *link) refuse(size int) transport.State {
	if !l.blocked {
		l.blocked, l.since = true, 0
		l.knockedAt = l.out.Position() - 1
		l.wake(transport.OnFrame | transport.OnUrgent)
	}
	l.needed = size
	return transport.Refused | l.State()
}

// wake rings the peer's bell if it waits for one of the events. Clearing its
// interest first means that a burst rings once.
func (l *link) wake(events transport.Interest) bool {
	word := &l.lobby.interest
	if transport.Interest(word.Load())&events == 0 || word.Swap(0) == 0 {
		return false
	}
	l.pull()
	return true
}

// pull rings the peer's bell, after which it reads all that has been written.
func (l *link) pull() {
	l.rope.Pull()
	l.unread, l.knockedAt, l.since = false, l.out.Position(), 0
}

func (l *link) Flush() transport.State {
	if l.blocked && l.out.Reserve(l.needed) != nil {
		l.blocked = false
	}
	return l.State()
}

func (l *link) State() (s transport.State) {
	// Both are measured back from the end, since seen may be gigabytes old.
	if l.unread && l.out.Position()-l.seen <= l.out.Position()-l.urgentEnd {
		l.unread, l.since = false, 0
	}
	if l.unread || l.blocked && l.knockedAt != l.out.Position() {
		s |= transport.Owing
	}
	if l.blocked {
		s |= transport.Blocked
	}
	return s
}

func (l *link) Knock(now clock.Time, force bool) bool {
	if !force && l.since == 0 {
		l.since = now
	}
	if waited := now.Sub(l.since); !force && (waited < patience || l.blocked && waited < blockedPatience) {
		return false
	}
	before := l.seen
	if freed := l.out.Freed(); l.out.Position()-freed < l.out.Position()-l.seen {
		l.seen = freed
	}
	if l.Flush()&transport.Owing == 0 {
		return false
	}
	if !force && l.seen != before {
		l.since = now
		return false
	}
	l.pull()
	return true
}

// receive delivers the frames that have arrived, up to one ring's worth.
func (l *link) receive() error {
	m := l.mesh
	for start := l.in.Position(); l.in.Position()-start < m.ringBytes; {
		record, err := l.in.Next()
		if record == nil {
			return err
		}
		race.Acquire()
		if len(record) < bodyAt {
			return fmt.Errorf("a frame of %d bytes is too short", len(record))
		}
		// The header is copied out, since the peer could change it under us.
		m.header.Get(record[headerAt:])
		l.seen = binary.LittleEndian.Uint32(record)
		urgent := record[urgentAt] != 0
		if err := m.host.Deliver(l.rank, &m.header, record[min(bodyOffset(m.header.Kind), len(record)):]); err != nil {
			return err
		}
		if urgent || l.holdsEnough() {
			l.release()
		}
	}
	return nil
}

// holdsEnough keeps releases rare, since each takes a cache line from a writer
// that is short of room.
func (l *link) holdsEnough() bool { return uint32(l.in.Held()) >= l.mesh.ringBytes/16 }

func (l *link) release() {
	l.in.Release()
	l.wake(transport.OnRoom)
}

func (l *link) Intercept(h *transport.Header, least int, buf []byte, polls int) (size int, ok bool) {
	for ; !l.in.Ready(); polls -= len(l.mesh.links) {
		if polls <= 0 {
			return 0, false
		}
		for _, other := range l.mesh.links {
			if other != l && other.in.Ready() {
				return 0, false
			}
		}
	}
	record := l.in.Peek()
	if size = len(record) - bodyAt; size < least || size > len(buf) || !h.Is(record[headerAt:]) {
		return 0, false
	}
	race.Acquire()
	copy(buf, record[bodyAt:])
	if l.in.Skip(record); l.holdsEnough() {
		l.release()
	}
	return size, true
}

func (l *link) LetGo()                   {}
func (l *link) Limits() transport.Limits { return l.limits }
func (l *link) Open()                    {}
func (l *link) Engaged() bool            { return true }

// Goodbye need not wait, since what was sent lies in the peer's own segment.
// The peer looks at the flag when this rank's bell closes.
func (l *link) Goodbye() bool {
	l.mesh.lobby.left.Store(1)
	return false
}

func (l *link) End(cause error) {
	if l.cause == nil {
		l.cause = cause
		l.mesh.stirred.Store(true)
	}
}

func (l *link) close() {
	l.rope.Close()
	l.segment.Close()
}
