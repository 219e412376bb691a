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
	if len(s.next) == 0 {
		return 0
	}
	pages := pagesOf(addressOf(mem), len(mem))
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
	return s.fill(from, span{pages, len(mem)})
}

// ExposeToAll returns a ticket with which any neighbour can Read mem, again and again, or zero.
// Such tickets last, so they leave half of the slots to messages.
func (s *Sender) ExposeToAll(mem []byte) Ticket {
	if !kernelCopies || len(s.next) <= slotCount/2 {
		return 0
	}
	return s.fill(source{way: ByKernel, offset: addressOf(mem), process: s.self}, span{})
}

// fill takes a free slot.
func (s *Sender) fill(from source, sent span) Ticket {
	last := len(s.next) - 1
	ticket := s.next[last]
	s.next, s.exposed[ticket%slotCount] = s.next[:last], sent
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
