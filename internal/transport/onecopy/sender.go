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
	exposed   [slotCount]span
	huge      hugePages
}

// A span is memory that the kernel may copy. A neighbour could change its slot.
type span struct {
	pages pageRun
	size  int
}

// NewSender returns the sender whose slots are in mem, which is zeroed.
func NewSender(mem []byte, allocator *Allocator) *Sender {
	s := &Sender{table: tableIn(mem), allocator: allocator, self: thisProcess(), huge: hugePages{collapse: collapse}}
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
	ticket, pages := s.next[last], pagesOf(addressOf(mem), len(mem))
	from, allocated := s.allocator.find(mem, rank)
	switch {
	case allocated:
		from.way, pages = Mapped, pageRun{}
	case !kernelCopies || s.huge.isMoving(pages):
		return 0
	case s.huge.cover(pages):
		from = source{way: FromHugePages, offset: addressOf(mem), process: s.self}
	default:
		from = source{way: ByKernel, offset: addressOf(mem), process: s.self}
	}
	s.next, s.exposed[ticket%slotCount] = s.next[:last], span{pages, len(mem)}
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
	if sent := &s.exposed[ticket%slotCount]; s.table.slotOf(ticket).wish.Load() == uint32(ticket) {
		s.huge.count(sent.pages, sent.size)
	}
	return !s.table.clear(ticket)
}

// Stop ends what the sender does in the background.
func (s *Sender) Stop() { s.huge.stop() }
