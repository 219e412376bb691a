package ring

// Writer is the end of a ring that adds records.
type Writer struct {
	ring
	position uint32 // where the next record starts
	freed    uint32 // the tail, as last seen
	reserved uint32 // the length of the record being written
}

// NewWriter returns the writing end of a ring in mem, which must be zeroed,
// aligned to 8 bytes and of a size that [Bytes] returns.
func NewWriter(mem []byte) (*Writer, error) {
	r, err := newRing(mem)
	if err != nil {
		return nil, err
	}
	start := r.tail.Load() &^ (lineBytes - 1)
	return &Writer{ring: r, position: start, freed: start}, nil
}

// MaxRecord returns the length of the longest record that the ring carries.
func (w *Writer) MaxRecord() int { return int(w.maxRecord()) }

// Reserve returns room for a record of n bytes, to be filled and then published
// by Commit. It returns nil if the ring is too full for now, and panics if n is
// negative or more than MaxRecord.
func (w *Writer) Reserve(n int) []byte {
	if uint(n) > uint(w.maxRecord()) {
		panic("shm: the record is longer than MaxRecord")
	}
	need := span(uint32(n))
	if rest := w.Capacity() - w.position&w.mask; need > rest {
		if !w.hasRoom(rest + need) {
			return nil
		}
		w.guard(w.position + rest)
		w.publish(skipMark, rest)
	} else if !w.hasRoom(need) {
		return nil
	}
	w.guard(w.position + need)
	w.reserved = uint32(n)
	start := int(w.position&w.mask) + recordHeadBytes
	return w.data[start : start+n : start+n]
}

// Commit publishes the record that the last Reserve made room for. It is a full
// memory barrier.
func (w *Writer) Commit() { w.publish(w.reserved, span(w.reserved)) }

// Position returns how many bytes of the ring have been written, modulo 2^32.
// The reader has seen them all when its own Position is the same.
func (w *Writer) Position() uint32 { return w.position }

// Freed returns the reader's Position at its last [Reader.Release].
func (w *Writer) Freed() uint32 {
	// A tail outside the written range is not the reader's, and is ignored.
	if tail := w.tail.Load(); tail-w.freed <= w.position-w.freed {
		w.freed = tail
	}
	return w.freed
}

func (w *Writer) hasRoom(n uint32) bool {
	return w.position+n-w.freed <= w.Capacity() || w.position+n-w.Freed() <= w.Capacity()
}

// guard readies the word at which the reader will look after the next record,
// and which may hold payload from an earlier lap. Clearing it every time would
// cost a second cache line for each record, so it is cleared only if it happens
// to look like the stamp expected there.
func (w *Writer) guard(next uint32) {
	if stale := &w.head(next).stamp; stale.Load() == next+1 {
		stale.Store(0)
	}
}

// fetchAhead is how far beyond its position the writer warms its cache.
const fetchAhead = 4 * lineBytes

func (w *Writer) publish(length, size uint32) {
	at := w.position
	w.position = at + size
	store(w.head(at), at+1, length, w.head(w.position+fetchAhead))
}
