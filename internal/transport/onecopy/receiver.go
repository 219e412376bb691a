package onecopy

import (
	"github.com/weft/weft/internal/elem"
	"github.com/weft/weft/internal/mapped"
	"github.com/weft/weft/rcache"
	"github.com/weft/weft/shm"
)

// A Receiver copies from one neighbour.
type Receiver struct {
	table    *table
	mappings *Mappings
	allowed  bool // the kernel has copied from it
	denied   bool // the kernel has refused, and is not asked again
}

// NewReceiver returns the receiver for the neighbour whose slots are in mem.
func NewReceiver(mem []byte, mappings *Mappings) *Receiver {
	return &Receiver{table: tableIn(mem), mappings: mappings}
}

// Holds reports whether the sender has yet to retract a ticket.
func (r *Receiver) Holds(ticket Ticket) bool { return r.table.holds(ticket) }

// Way returns how Copy would get a message.
func (r *Receiver) Way(ticket Ticket, to *elem.Buffer) Way {
	way := r.table.slotOf(ticket).way
	if way != Mapped && (!kernelCopies || r.denied || to.Scattered()) {
		return NoWay
	}
	return way
}

// WishForHugePages tells the sender that the message would be copied sooner from those, provided
// that the kernel copies at all.
func (r *Receiver) WishForHugePages(ticket Ticket) {
	r.allowed = r.allowed || r.Copy(ticket, new(elem.Raw(make([]byte, 1))), 0, 1)
	if r.allowed {
		r.table.slotOf(ticket).wish.Store(uint32(ticket))
	}
}

// Copy copies n bytes of a message, from a position on, and reports whether it could. They are
// right only if Take then succeeds.
func (r *Receiver) Copy(ticket Ticket, to *elem.Buffer, at, n int) bool {
	return r.copy(ticket, uint64(at), to, at, n)
}

// Read fills to from an offset in memory that is exposed to all. It reports whether it could, and
// the memory was exposed throughout.
func (r *Receiver) Read(ticket Ticket, offset int64, to []byte) bool {
	buf := elem.Raw(to)
	return r.Way(ticket, &buf) != NoWay && r.copy(ticket, uint64(offset), &buf, 0, len(to)) && r.Holds(ticket)
}

func (r *Receiver) copy(ticket Ticket, offset uint64, to *elem.Buffer, at, n int) bool {
	from := r.table.slotOf(ticket).source
	switch {
	case !r.table.holds(ticket): // so the slot may have been changing
		return false
	case n == 0:
		return true
	case from.way != Mapped:
		room := to.Direct(at, n)
		copied := room != nil && from.process.read(room, from.offset+offset)
		r.denied = r.denied || !copied && r.table.holds(ticket)
		return copied
	}
	mem := r.mappings.find(&from.memory, r)
	if from.offset > uint64(len(mem)) || offset+uint64(n) > uint64(len(mem))-from.offset {
		return false
	}
	to.Unpack(mem[from.offset:][offset:][:n], at)
	return true
}

// Take ends a ticket, and reports whether the sender had not done so.
func (r *Receiver) Take(ticket Ticket) bool { return r.table.clear(ticket) }

// Close unmaps the neighbour's allocations.
func (r *Receiver) Close() {
	for token, m := range r.mappings.known {
		if m.owner == r {
			r.mappings.Forget(token)
		}
	}
}

// maxMappings leaves most of a process's mappings to its windows and its own allocations.
const maxMappings = 1024

// Mappings are the neighbours' allocations that a rank has lately copied from.
type Mappings struct {
	dir   string
	known map[shm.Token]mapping
	cache *rcache.Cache[shm.Token]
}

type mapping struct {
	*mapped.Memory
	owner *Receiver
}

// NewMappings returns an empty set, for allocations in the given folder.
func NewMappings(dir string) *Mappings {
	s := &Mappings{dir: dir, known: map[shm.Token]mapping{}}
	s.cache = rcache.New(rcache.Config[shm.Token]{MaxEntries: maxMappings, Deregister: func(_ []byte, token shm.Token) {
		s.known[token].Close()
		delete(s.known, token)
	}})
	return s
}

// find returns an allocation's bytes, which are valid until the next call, or nil.
func (s *Mappings) find(a *mapped.Address, owner *Receiver) []byte {
	var ref rcache.Ref[shm.Token]
	if m, ok := s.known[a.Token]; ok {
		ref, _ = s.cache.Find(m.All, 0)
	} else if memory, err := mapped.Open(s.dir, a, 1); err == nil {
		s.known[a.Token] = mapping{memory, owner}
		ref, _ = s.cache.Insert(memory.All, 0, a.Token) // fails only for no bytes
	} else {
		return nil
	}
	_ = s.cache.Release(ref) // it stays, as the latest of the idle
	return s.known[a.Token].All
}

// Forget unmaps an allocation, if it is mapped.
func (s *Mappings) Forget(token shm.Token) {
	if m, ok := s.known[token]; ok {
		s.cache.Invalidate(m.All)
	}
}
