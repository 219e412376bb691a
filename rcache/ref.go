package rcache

// A Ref is one reference to an entry, which stays registered until the Ref is
// given to [Cache.Release]. Copies of a Ref are the same reference, and only
// one of them can be released. The zero Ref refers to nothing.
type Ref[H any] struct {
	entry  *entry[H]
	ticket ticket
}

// IsZero reports whether r is the zero Ref, which a miss or a failed call
// returns. Releasing a Ref does not make it zero.
func (r Ref[H]) IsZero() bool { return r.entry == nil }

// Handle returns the handle that the entry was registered or inserted with.
// For the zero Ref it returns the zero H.
func (r Ref[H]) Handle() H {
	if r.IsZero() {
		var none H
		return none
	}
	return r.entry.handle
}

// Bytes returns the entry's whole range, which may be larger than the range
// that was asked for. For the zero Ref it returns nil.
func (r Ref[H]) Bytes() []byte {
	if r.IsZero() {
		return nil
	}
	return r.entry.mem
}

// A ticket tells one reference from every other. With a count alone, a double
// release would silently drop somebody else's reference to the same entry.
type ticket struct {
	slot       int
	generation uint64
}

// A ticketTable records which tickets are outstanding. It reuses slots, so it
// allocates only when more are outstanding than ever before.
type ticketTable struct {
	generations []uint64 // by slot; advanced when the slot's ticket is returned
	free        []int
}

// initialSlots spares most caches from ever growing their ticket table.
const initialSlots = 64

func newTicketTable() ticketTable {
	return ticketTable{make([]uint64, 0, initialSlots), make([]int, 0, initialSlots)}
}

func (l *ticketTable) issue() ticket {
	last := len(l.free) - 1
	if last < 0 {
		l.generations = append(l.generations, 0)
		return ticket{slot: len(l.generations) - 1}
	}
	slot := l.free[last]
	l.free = l.free[:last]
	return ticket{slot, l.generations[slot]}
}

// outstanding reports whether t, which l issued, has yet to be returned.
func (l *ticketTable) outstanding(t ticket) bool {
	return l.generations[t.slot] == t.generation
}

func (l *ticketTable) release(t ticket) {
	l.generations[t.slot]++
	l.free = append(l.free, t.slot)
}
