// Package onecopy lets a rank copy a long message straight from its sender's memory: through a
// mapping if that comes from an Allocator, and otherwise by the kernel, where it may.
//
// The sender describes the memory in a slot that its neighbours can see, and gives the receiver
// a ticket for that. Either end may then clear the ticket, but only one succeeds. If the receiver
// does so after copying, it has the message as it was sent. If the sender does, it has
// its memory back at once, whatever the receiver is doing.
//
// The engine's lock guards everything that is not shared between processes.
package onecopy

import (
	"sync/atomic"
	"unsafe"

	"github.com/weft/weft/internal/mapped"
)

// A Ticket names one use of a slot, whose index is its remainder by slotCount. Zero is none.
type Ticket uint32

// TicketBit is set in every ticket.
const TicketBit = 1 << 31

// A Way is how a message can be copied from its sender.
type Way uint64

// The ways, from the slowest.
const (
	NoWay Way = iota
	ByKernel
	FromHugePages // by the kernel too
	Mapped
)

const (
	slotCount = 128
	slotBytes = 128

	// TableBytes is the size of a rank's slots.
	TableBytes = slotCount * slotBytes
)

type slot struct {
	ticket atomic.Uint32
	wish   atomic.Uint32 // the ticket, if its receiver would have liked huge pages
	source
	_ [slotBytes - 8 - unsafe.Sizeof(source{})]byte
}

// A source says where a message is. The ranks that share it have one word size.
type source struct {
	offset  uint64 // in the allocation, or else the address in the process
	way     Way
	memory  mapped.Address // of the allocation, if it is one
	process process
}

type table [slotCount]slot

// tableIn puts atomic words in memory that Go did not allocate.
func tableIn(mem []byte) *table { return (*table)(unsafe.Pointer(&mem[:TableBytes][0])) }

func (t *table) slotOf(ticket Ticket) *slot { return &t[ticket%slotCount] }

// holds reports whether neither end has cleared a ticket. A free slot must not pass for holding zero.
func (t *table) holds(ticket Ticket) bool {
	return ticket != 0 && t.slotOf(ticket).ticket.Load() == uint32(ticket)
}

func (t *table) clear(ticket Ticket) bool {
	return t.slotOf(ticket).ticket.CompareAndSwap(uint32(ticket), 0)
}
