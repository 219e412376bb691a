package shmlink

import (
	"encoding/binary"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/weft/weft/internal/base/clock"
	"github.com/weft/weft/internal/base/race"
	"github.com/weft/weft/internal/elem"
	"github.com/weft/weft/internal/transport"
	"github.com/weft/weft/internal/transport/bell"
	"github.com/weft/weft/internal/transport/ring"
	"github.com/weft/weft/shm"
)

// A frame is one ring record, in one of two forms:
//
//	full   mark (1) | form (1) | unused (2) | seen (4) | header (32) | body
//	short  header without its Size (24) | body
//
// A mark is no frame's kind, and says whether the frame is urgent. Seen is how far
// the sender has read the opposite ring, so an answer cancels a knock with no further
// traffic between processors. A Data frame pads its body to the next cache line, where
// copying is fastest. A short frame with up to 32 bytes of body takes a single line.
const (
	plainMark  = 0xFE
	urgentMark = plainMark | byte(transport.Urgent)

	formAt      = 1
	seenAt      = 4
	headerAt    = 8
	bodyAt      = headerAt + transport.HeaderBytes
	dataAt      = 56
	shortBodyAt = transport.ShortHeaderBytes
)

// knockDelay is how long a peer may leave an urgent frame unread before it is
// taken to be outside the library.
const knockDelay = 15 * time.Microsecond

// blockedKnockDelay is the same for a full ring, which a peer that is polling frees
// only a few pieces at a time.
const blockedKnockDelay = 100 * time.Microsecond

// link is the pair of rings between this rank and one peer.
type link struct {
	in       ring.Reader
	out      ring.Writer
	mesh     *Mesh
	receiver transport.InlineReceiver
	rank     int
	limits   transport.Limits
	exchange struct{ in, out uint32 } // the rings' positions when the last one began

	segment      *shm.Segment  // the peer's, which holds out
	controlBlock *controlBlock // the peer's
	slots        []byte        // the peer's
	doorbell     *bell.Remote
	slot         int    // this rank's place in the peer's control block
	ownSlot      int    // the peer's place in this rank's
	bit, ownBit  uint32 // the same, among the announced

	seen      uint32 // how far the peer is known to have read
	urgentEnd uint32 // where the last urgent frame ends, while unread is set
	unread    bool
	blocked   bool       // until Flush finds room, even if shorter frames pass meanwhile
	needed    int        // the record that did not fit, while blocked
	knockedAt uint32     // the position at which a blocked link last knocked
	since     clock.Time // when the peer was last seen to move, or zero

	// The next frame must be a full one, as after an urgent one has been read, to tell the peer so.
	full bool
	bulkState

	cause error // set once the link must end
}

func bodyOffset(kind transport.Kind) int {
	if kind == transport.Data {
		return dataAt
	}
	return bodyAt
}

func (l *link) SendShort(h transport.ShortHeader, body elem.Buffer) bool {
	if l.full {
		return l.sendFull(new(h.Header()), body, 0)
	}
	size := shortBodyAt + body.Len()
	record := l.out.ReserveKnown(size)
	if record == nil {
		if body.Len() > l.longest {
			return l.sendFull(new(h.Header()), body, 0)
		}
		l.endLoans(false) // before their positions could come round again
		record = l.out.Reserve(size)
		if record == nil {
			return false
		}
	}
	if body.Scattered() || !elem.CopyWords(record[shortBodyAt:], body.Mem) {
		l.fill(record[shortBodyAt:], body)
	}
	// The header shares the line that the peer polls, so it is written last.
	h.Put((*[shortBodyAt]byte)(record))
	race.Release()
	l.out.Commit()
	if !l.isWatched() {
		l.alert(h, 0)
	}
	return true
}

func (l *link) fill(room []byte, body elem.Buffer) {
	if body.Scattered() {
		body.Pack(room, 0)
	} else {
		l.out.Fill(room, body.Mem)
	}
}

// isWatched reports whether the peer polls this ring, and has asked for no wake-up. It
// follows a Commit, which is a full barrier. So either the peer's last poll, before it
// sleeps or drops the ring, finds the frame, or these loads find that it has done so.
func (l *link) isWatched() bool {
	return l.controlBlock.announced.Load()&l.bit != 0 && l.controlBlock.interest.Load() == 0
}

// alert tells the peer of a frame as far as it has asked, and reports whether that woke it.
func (l *link) alert(h transport.ShortHeader, flags transport.SendFlags) bool {
	if l.controlBlock.announced.Load()&l.bit == 0 {
		l.controlBlock.announced.Or(l.bit)
	}
	return l.wake(l.controlBlock.eventsOf(h, flags))
}

func (l *link) Interest() *atomic.Uint32 { return &l.controlBlock.interest }

// Runs is safe on a link that has ended, whose peer's segment is no longer mapped.
func (l *link) Runs() bool {
	return l.controlBlock != nil && atomic.LoadUint32(&l.controlBlock.yielded)|l.controlBlock.interest.Load() == 0
}

func (l *link) Nudge(topic transport.Topic) {
	events := transport.OnFrame
	if l.controlBlock.admits(topic) {
		events |= transport.OnTopic
	}
	l.wake(events)
}

func (l *link) Rings(r transport.InlineReceiver) (*ring.Reader, *ring.Writer) {
	l.receiver = r
	return &l.in, &l.out
}

func (l *link) Slots() (own, theirs []byte) {
	m := l.mesh
	return slotsOf(m.segment, len(m.cfg.Neighbours), int(m.ringBytes)), l.slots
}

func (l *link) Send(h *transport.Header, body elem.Buffer, flags transport.SendFlags) transport.State {
	urgent := flags & transport.Urgent
	switch {
	case h.Size == 0 && urgent == 0 && h.Kind != transport.Data && l.SendShort(h.Short(), body):
	case l.split != nil:
		return transport.Refused | l.State()
	case l.sendFull(h, body, urgent):
		if urgent != 0 && l.unread {
			return transport.KnockPending
		}
	case body.Len() > l.longest:
		return l.refuseBulk(h, body, urgent)
	default:
		return l.refuse(bodyOffset(h.Kind) + body.Len())
	}
	return 0
}

func (l *link) sendFull(h *transport.Header, body elem.Buffer, urgent transport.SendFlags) bool {
	switch {
	case l.split != nil:
		return false
	case body.Len() > l.longest:
		return l.sendBulk(h, body, urgent)
	}
	l.endLoans(false)
	at := bodyOffset(h.Kind)
	record := l.out.Reserve(at + body.Len())
	if record == nil {
		return false
	}
	l.fill(record[at:], body)
	l.commitFull(record, h, urgent, whole)
	return true
}

func (l *link) commitFull(record []byte, h *transport.Header, urgent transport.SendFlags, f form) {
	h.Put(record[headerAt:])
	binary.LittleEndian.PutUint64(record, plainMark|uint64(urgent)|uint64(f)<<(8*formAt)|uint64(l.in.Position())<<(8*seenAt))
	l.full = false
	race.Release()
	l.out.Commit()
	if !l.isWatched() && l.alert(h.Short(), urgent) || urgent == 0 {
		return
	}
	l.unread, l.urgentEnd = true, l.out.Position()
	// Short frames leave seen to age, until it could wrap round and pass for an answer.
	// The peer is never more than a ring behind.
	if age := l.urgentEnd - l.seen; age == 0 || age > l.out.Capacity() {
		l.seen = l.urgentEnd - l.out.Capacity()
	}
}

func (l *link) refuse(size int) transport.State {
	if !l.blocked {
		l.blocked, l.since = true, 0
		l.knockedAt = l.out.Position() - 1
		l.wake(transport.OnFrame | transport.OnTopic | transport.OnUrgent)
	}
	l.needed = size
	return transport.Refused | l.State()
}

// wake rings the peer's doorbell if it waits for one of the events, and then clears its
// interest, so that a burst rings once. In the other order, a sender that was stopped
// between the two would keep every other from ringing.
func (l *link) wake(events transport.Interest) bool {
	word := l.controlBlock.interest.Load()
	if transport.Interest(word)&events == 0 {
		return false
	}
	l.ringDoorbell()
	l.controlBlock.interest.CompareAndSwap(word, 0) // unless the peer has woken, and set it anew
	return true
}

// ringDoorbell rings the peer's doorbell, after which it reads all that has been written.
func (l *link) ringDoorbell() {
	l.doorbell.Ring()
	l.unread, l.knockedAt, l.since = false, l.out.Position(), 0
}

func (l *link) Flush() transport.State {
	if l.blocked && l.out.Reserve(l.needed) != nil && l.hasBulkRoom() {
		l.blocked = false
		if l.split != nil {
			l.sendParts()
		}
	}
	return l.State()
}

func (l *link) State() (s transport.State) {
	// Both are measured back from the end, since positions wrap.
	if l.unread && l.out.Position()-l.seen <= l.out.Position()-l.urgentEnd {
		l.unread, l.since = false, 0
	}
	if l.unread || l.blocked && l.knockedAt != l.out.Position() {
		s |= transport.KnockPending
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
	if waited := now.Sub(l.since); !force && (waited < knockDelay || l.blocked && waited < blockedKnockDelay) {
		return false
	}
	before := l.seen
	if freed := l.out.Freed(); l.out.Position()-freed < l.out.Position()-l.seen {
		l.seen = freed
	}
	if l.Flush()&transport.KnockPending == 0 {
		return false
	}
	if !force && l.seen != before {
		l.since = now
		return false
	}
	l.ringDoorbell()
	return true
}

// receive delivers the frames that have arrived, up to one ring's worth. Unless told to
// take all, it stops when the host has had enough. Even a look at the next record
// would take its cache line from the writer, and keep the caller for as long.
func (l *link) receive(all bool) (stopped bool, err error) {
	m := l.mesh
	for start := l.in.Position(); !stopped && l.in.Position()-start < m.ringBytes; {
		record, err := l.in.Next()
		if record == nil {
			return false, err
		}
		race.Acquire()
		body, f, urgent, err := l.open(record)
		if err == nil && (f != whole || l.joined != nil) {
			body, err = l.gather(f, body)
		}
		var enough bool
		if err == nil && f != partial {
			enough, err = m.host.Deliver(l.rank, &m.header, body)
		}
		if err != nil {
			return false, err
		}
		if urgent || f == inBulk || l.in.HoldsEnough() {
			l.Release()
		}
		l.out.Anticipate()
		stopped = enough && !all
	}
	return stopped, nil
}

// open copies a record's header out, since the peer could change it at any moment.
func (l *link) open(record []byte) (body []byte, f form, urgent bool, err error) {
	h := &l.mesh.header
	if len(record) >= shortBodyAt {
		h.GetShort((*[shortBodyAt]byte)(record))
		if h.Kind < plainMark {
			return record[shortBodyAt:], whole, false, nil
		}
	}
	if len(record) < bodyAt {
		return nil, whole, false, fmt.Errorf("a frame of %d bytes is too short", len(record))
	}
	urgent, l.seen = byte(h.Kind) == urgentMark, binary.LittleEndian.Uint32(record[seenAt:])
	l.full = l.full || urgent
	h.Get(record[headerAt:])
	return record[min(bodyOffset(h.Kind), len(record)):], record[formAt], urgent, nil
}

func (l *link) Release() {
	l.in.Release()
	l.wake(transport.OnRoom)
}

func (l *link) Limits() transport.Limits { return l.limits }
func (l *link) Open()                    {}
func (l *link) Engaged() bool            { return true }

// Goodbye need not wait, since what was sent lies in the peer's own segment.
// The peer looks at the flag when this rank's doorbell closes.
func (l *link) Goodbye() bool {
	l.mesh.controlBlock.left.Store(1)
	return false
}

func (l *link) End(cause error) {
	if l.cause == nil {
		l.cause = cause
		l.mesh.mustReap.Store(true)
	}
}

func (l *link) close() {
	l.doorbell.Close()
	l.segment.Close()
	l.controlBlock = nil
}
