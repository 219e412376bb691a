package shmlink

import (
	"encoding/binary"
	"errors"
	"slices"

	"github.com/weft/weft/internal/base/fifo"
	"github.com/weft/weft/internal/base/pool"
	"github.com/weft/weft/internal/elem"
	"github.com/weft/weft/internal/transport"
)

// Among many ranks each ring is small. So a rank also has a bulk area, in its own segment, for
// the bodies that are too long for a ring, whichever peer they go to. The record then holds the
// body's offset (4) and length (4), and the room is free once the ring has been read that far.
//
// Peers that have stopped reading may hold all of the area. A body for another is then
// split, and goes through the ring in several records.
const (
	pageBytes      = 1 << 10
	referenceBytes = 8
)

// A form says where a full record's body is.
type form = byte

const (
	whole   form = iota // in the record, after those of any parts just before
	inBulk              // in the sender's bulk area
	partial             // the record is no frame, but the next part of one's body
)

// bulkArea deals out its pages in turn, so that it streams like a ring.
type bulkArea struct {
	mem  []byte
	used []bool // for each page
	next int
}

// A loan is the pages that hold one body.
type loan struct {
	end          uint32 // of its record in the ring
	first, pages int
}

// bulkState is a link's share of that.
type bulkState struct {
	longest int    // the longest body that a record takes
	theirs  []byte // the peer's area
	loans   fifo.Queue[loan]
	wanted  int // the body for which the link is blocked until a loan ends

	split  *splitFrame // being sent
	joined []byte      // being received
}

type splitFrame struct {
	header transport.Header
	urgent transport.SendFlags
	body   *pool.Buffer
	sent   int
}

func pagesFor(size int) int { return (size + pageBytes - 1) / pageBytes }

// find returns the first of so many free pages in a row, or -1.
func (a *bulkArea) find(pages int) int {
	for _, first := range [...]int{a.next, 0} {
		for first+pages <= len(a.used) {
			taken := slices.Index(a.used[first:first+pages], true)
			if taken < 0 {
				return first
			}
			first += taken + 1
		}
	}
	return -1
}

// findRoom returns the first page of room for a body, or -1.
func (m *Mesh) findRoom(size int) int {
	first := m.bulk.find(pagesFor(size))
	if first < 0 {
		for _, l := range m.links {
			l.endLoans(false)
		}
		first = m.bulk.find(pagesFor(size))
	}
	return first
}

// endLoans frees what the peer has read, or everything.
func (l *link) endLoans(all bool) {
	if l.loans.Len() == 0 {
		return
	}
	for unread := l.out.Position() - l.out.Freed(); l.loans.Len() > 0 && (all || l.out.Position()-l.loans.At(0).end >= unread); {
		ended := l.loans.Pop()
		clear(l.mesh.bulk.used[ended.first:][:ended.pages])
	}
}

// DataRoom implements transport.Inline.
func (l *link) DataRoom() int {
	if size := l.limits.Data; size <= l.longest || l.mesh.findRoom(size) >= 0 || l.loans.Len() > 0 {
		return size
	}
	return l.longest
}

// sendBulk sends a frame whose body is too long for the ring, unless there is no room.
func (l *link) sendBulk(h *transport.Header, body elem.Buffer, urgent transport.SendFlags) bool {
	at, size, area := bodyOffset(h.Kind), body.Len(), &l.mesh.bulk
	record := l.out.Reserve(at + referenceBytes)
	if record == nil {
		return false
	}
	first := l.mesh.findRoom(size)
	if first < 0 {
		return false
	}
	area.next = first + pagesFor(size)
	for page := first; page < area.next; page++ {
		area.used[page] = true
	}
	l.fill(area.mem[first*pageBytes:][:size], body)
	binary.LittleEndian.PutUint64(record[at:], uint64(first*pageBytes)|uint64(size)<<32)
	l.commitFull(record, h, urgent, inBulk)
	l.loans.Push(loan{l.out.Position(), first, pagesFor(size)})
	return true
}

// refuseBulk follows a sendBulk that has failed. If the link has no loan whose end it could
// wait for, it takes the frame after all.
func (l *link) refuseBulk(h *transport.Header, body elem.Buffer, urgent transport.SendFlags) transport.State {
	size := bodyOffset(h.Kind) + referenceBytes
	if l.loans.Len() > 0 || l.out.Reserve(size) == nil {
		l.wanted = body.Len()
		return l.refuse(size)
	}
	l.wanted = 0
	l.split = &splitFrame{header: *h, urgent: urgent, body: pool.Get(body.Len())}
	body.Pack(l.split.body.B, 0)
	l.sendParts()
	return l.State()
}

// sendParts sends what the ring has room for of a split frame.
func (l *link) sendParts() {
	f := l.split
	for rest := f.body.B[f.sent:]; ; rest = f.body.B[f.sent:] {
		at, n := bodyOffset(f.header.Kind), min(len(rest), l.longest)
		record := l.out.Reserve(at + n)
		if record == nil {
			l.full = true // so that no short frame overtakes it
			l.refuse(at + n)
			return
		}
		f.sent += copy(record[at:], rest)
		if n == len(rest) {
			l.commitFull(record, &f.header, f.urgent, whole)
			break
		}
		l.commitFull(record, &f.header, 0, partial)
	}
	pool.Put(f.body)
	l.split = nil
}

// hasBulkRoom reports whether the frame that was refused no longer waits for a loan to end.
func (l *link) hasBulkRoom() bool {
	if l.wanted > 0 && l.mesh.findRoom(l.wanted) < 0 && l.loans.Len() > 0 {
		return false
	}
	l.wanted = 0
	return true
}

// gather returns the body of a full record that is not simply whole.
func (l *link) gather(f form, body []byte) ([]byte, error) {
	switch {
	case f == inBulk && len(body) == referenceBytes && l.joined == nil:
		word := binary.LittleEndian.Uint64(body)
		if at, size := word&(1<<32-1), word>>32; size <= frameBytes && at+size <= uint64(len(l.theirs)) {
			return l.theirs[at:][:size:size], nil
		}
	case (f == partial || f == whole) && len(l.joined)+len(body) <= frameBytes:
		body, l.joined = append(l.joined, body...), nil
		if f == partial {
			l.joined = body
		}
		return body, nil
	}
	return nil, errors.New("a frame's body is not where it says, or is too long")
}
