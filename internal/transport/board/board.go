// Package board is the memory through which the members of a communicator on one host
// run its collectives. Each has a slot that only it writes. It posts a payload there and
// raises a flag, and any number of the others read the payload where it lies.
//
// All members go through the same rounds in the same order, and post at most once in each.
// Nothing here blocks or wakes: a call that cannot go on returns the Flag to wait for.
// No member trusts another, so whatever is written into a slot, no access leaves it.
package board

import (
	"math/bits"
	"sync/atomic"
	"unsafe"

	"github.com/weft/weft/internal/base/race"
	"github.com/weft/weft/internal/transport/ring"
)

// Supported says that 64-bit atomics work between processes.
const Supported = bits.UintSize == 64

// A board is the count of members that wait for room, and then a slot for each member:
//
//	slot:  passed ticket (8), padded to 128 | first cells | later cells | data
//	cell:  ticket (8) | digest (12) | offset (4) | length (4) | unused (4) | inline payload (96)
//
// A round's cell follows from its ticket, so members that have no use for a post never look
// at it. A call's first round has cells of its own, and need not wait for earlier calls.
const (
	paddedBytes = 128 // two lines, since processors fetch lines in pairs
	lineBytes   = 64
	firstCells  = 128 // and so the most calls by which a member can run ahead
	laterCells  = 64

	// InlineBytes is the longest payload that lies beside its flag.
	InlineBytes = 96
)

// MinDataBytes is the least data that a slot can have.
const MinDataBytes = dataParts * lineBytes

// The data of all slots shares a budget. Beyond these bounds nothing is gained or too little fits.
const (
	budgetBytes  = 4 << 20
	lowDataBytes = 16 << 10
	maxDataBytes = 512 << 10
)

type cell struct {
	ticket atomic.Uint64
	lead   uint64
	bytes  uint32
	offset uint32 // of a payload that is not inline, within the data
	length uint32
	_      uint32
	inline [InlineBytes]byte
}

type slotHead struct {
	passed atomic.Uint64 // the owner has finished with every round before this one
	_      [paddedBytes - 8]byte
	cells  [firstCells + laterCells]cell
}

// slot is one member's part of a board.
type slot struct {
	*slotHead
	data []byte
}

// A Ticket names a round: the number of a call above that of the round within it. Tickets wrap.
type Ticket uint64

const roundBits = 33

// First returns the first round of a call, whose number has 31 bits.
func First(call int) Ticket { return Ticket(call) << roundBits }

func (t Ticket) call() uint           { return uint(t >> roundBits) }
func (t Ticket) isFirst() bool        { return t<<(64-roundBits) == 0 }
func (t Ticket) before(u Ticket) bool { return int64(t-u) < 0 }
func (t Ticket) orLater(u Ticket) Ticket {
	if t.before(u) {
		return u
	}
	return t
}

func (t Ticket) cell() uint {
	if t.isFirst() {
		return t.call() % firstCells
	}
	const stagger = 8 // so that calls of a few rounds each do not wait for the same cells
	return firstCells + (stagger*t.call()+uint(t))%laterCells
}

// A Digest lies beside every payload, for its readers to compare with their own.
type Digest struct {
	Lead  uint64
	Bytes uint32
}

// A Flag is a word that a member will raise. It stays raised while the round lasts.
type Flag struct {
	word   *atomic.Uint64
	ticket Ticket
}

// Raised is one load, for use in a polling loop.
func (f Flag) Raised() bool { return !Ticket(f.word.Load()).before(f.ticket) }

// Board is one member's view of a board. It has no lock of its own.
type Board struct {
	slots   []slot
	own     slot
	wanting *atomic.Uint32
	writer
	route ring.Route
}

// DataBytes returns how much data each slot holds on a board of so many members.
func DataBytes(members int) int {
	share := min(max(budgetBytes/members, lowDataBytes), maxDataBytes)
	return 1 << (bits.Len(uint(share)) - 1)
}

// Bytes returns how much memory a board needs.
func Bytes(members, dataBytes int) int {
	return paddedBytes + members*(int(unsafe.Sizeof(slotHead{}))+dataBytes)
}

// New returns member me's view of the board in mem, which is zeroed, aligned to 128 bytes
// and as long as Bytes says. DataBytes is a power of two, from MinDataBytes up.
func New(mem []byte, members, me, dataBytes int) *Board {
	// The casts put atomic words in memory that Go did not allocate.
	b := &Board{slots: make([]slot, members), wanting: (*atomic.Uint32)(unsafe.Pointer(&mem[0]))}
	for member := range b.slots {
		mem := mem[Bytes(member, dataBytes):Bytes(member+1, dataBytes)]
		b.slots[member] = slot{(*slotHead)(unsafe.Pointer(&mem[0])), mem[len(mem)-dataBytes:]}
	}
	b.own, b.partShift = b.slots[me], bits.TrailingZeros(uint(dataBytes/dataParts))
	return b
}

// MaxPayload returns the most that one post holds. Several fit, so that a member fills one
// while the others read another.
func (b *Board) MaxPayload() int { return len(b.own.data) / 4 }

// A Post is where a member's post of a round is, or will be.
type Post struct {
	cell   *cell
	ticket Ticket
}

// Posted finds a member's post.
func (b *Board) Posted(member int, t Ticket) Post { return Post{&b.slots[member].cells[t.cell()], t} }

// Flag returns the one that the member raises when the post is complete.
func (p Post) Flag() Flag { return Flag{&p.cell.ticket, p.ticket} }

// Overtaken reports whether the flag was raised by a later round, since the member has
// abandoned this one's call.
func (p Post) Overtaken() bool { return Ticket(p.cell.ticket.Load()) != p.ticket }

// Digest returns that of a post whose flag is raised.
func (p Post) Digest() Digest {
	race.Acquire()
	return Digest{p.cell.lead, p.cell.bytes}
}

// Length returns that of the payload of a post whose flag is raised.
func (b *Board) Length(member int, t Ticket) int {
	return min(int(b.slots[member].cells[t.cell()].length), b.MaxPayload())
}

// Payload returns that of a post whose flag is raised, and which has n bytes. It is valid
// until the caller passes the round.
func (b *Board) Payload(member int, t Ticket, n int) []byte {
	s := &b.slots[member]
	c := &s.cells[t.cell()]
	if n <= InlineBytes {
		return c.inline[:n]
	}
	return s.data[min(int(c.offset), len(s.data)-n):][:n]
}
