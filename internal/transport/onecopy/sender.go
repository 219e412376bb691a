package onecopy

import (
	"unsafe"
)

// A Sender gives out the tickets for a rank's slots.
type Sender struct {
	table     *table
	allocator *Allocator
	self      process
	next      []Ticket // for each free slot
}

// NewSender returns the sender whose slots are in mem, which is zeroed.
func NewSender(mem []byte, allocator *Allocator) *Sender {
	s := &Sender{table: tableIn(mem), allocator: allocator, self: thisProcess()}
	for i := range Ticket(slotCount) {
		s.next = append(s.next, TicketBit|i)
	}
	return s
}

// Expose returns a ticket with which a rank can copy mem, or zero if there is no way or no slot.
// The memory must not be on a stack, and must stay alive and unchanged until Retract.
func (s *Sender) Expose(mem []byte, rank int) Ticket {
	last := len(s.next) - 1
	if last < 0 {
		return 0
	}
	from, allocated := s.allocator.find(mem, rank)
	if !allocated && !kernelCopies {
		return 0
	} else if !allocated {
		from = source{offset: addressOf(mem), process: s.self}
	}
	ticket := s.next[last]
	s.next = s.next[:last]
	slot := s.table.slotOf(ticket)
	slot.source = from
	slot.ticket.Store(uint32(ticket))
	return ticket
}

// addressOf is for memory that does not move.
func addressOf(mem []byte) uint64 { return uint64(uintptr(unsafe.Pointer(unsafe.SliceData(mem)))) }

// Retract ends a ticket, and reports whether the receiver has taken the message.
func (s *Sender) Retract(ticket Ticket) (taken bool) {
	s.next = append(s.next, TicketBit|(ticket+slotCount))
	return !s.table.clear(ticket)
}
