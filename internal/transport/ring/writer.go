package ring

// Writer is the end of a ring that adds records.
type Writer struct {
	ring
	position uint32 // where the next record starts
	freed    uint32 // the tail, as last seen
	reserved uint32 // the length of the record being written
	room     uint32 // what is known to be free from position on, within the lap and the longest record
	route    Route

	anticipated uint32 // the position at the last Anticipate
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
	if rest := w.rest(); need > rest {
		if !w.hasRoom(rest + need) {
			return nil
		}
		w.publish(skipMark, rest)
	} else if !w.hasRoom(need) {
		return nil
	}
	w.room = min(w.Capacity()-(w.position-w.freed), w.rest(), w.Capacity()/4) &^ (lineBytes - 1)
	return w.ReserveKnown(n)
}

// ReserveKnown is Reserve for a caller in a hurry, into which it is inlined. It
// returns nil unless an earlier Reserve has found the room already.
func (w *Writer) ReserveKnown(n int) []byte {
	if uint(n)+recordHeadBytes > uint(w.room) {
		return nil
	}
	w.reserved = uint32(n)
	return w.data[w.position&w.mask+recordHeadBytes:][:n:n]
}

// Commit publishes the record that was last reserved. It is a full memory barrier.
func (w *Writer) Commit() { commit(w) }

// Anticipate says that about as much is soon to be written as has been since it was last
// called. The reader holds those lines, and taking them back can overlap the work of
// preparing the records. Too early, it only has the polling reader take the first again.
func (w *Writer) Anticipate() {
	if w.position != w.anticipated {
		w.fetch()
	}
}

func (w *Writer) fetch() {
	fetchForWriting(w.head(w.position))
	bytes := min(w.position-w.anticipated, anticipatedBytes)
	for at := uint32(lineBytes); at < bytes && w.reserved < anticipatedBytes; at += lineBytes {
		fetchForWriting(w.head(w.position + at))
	}
	w.anticipated = w.position
}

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

// rest returns how much of the lap remains.
func (w *Writer) rest() uint32 { return w.Capacity() - w.position&w.mask }

// publish stamps the record at the writer's position, and moves past it.
//
// The word at which the reader will look next may hold payload from an earlier lap.
// Clearing it every time would cost a second cache line for each record, so it is
// cleared only if it happens to look like the stamp expected there.
func (w *Writer) publish(length, size uint32) {
	at := w.position
	w.position += size
	if stale := &w.head(w.position).stamp; stale.Load() == w.position+1 {
		stale.Store(0)
	}
	w.head(at).length = length
	w.head(at).stamp.Store(at + 1)
}
