package ring

// Reader is the end of a ring that takes records.
type Reader struct {
	ring
	position uint32 // where the next record starts
	released uint32 // the tail, as last stored
}

// NewReader returns the reading end of the ring in mem. See [NewWriter].
func NewReader(mem []byte) (*Reader, error) {
	r, err := newRing(mem)
	if err != nil {
		return nil, err
	}
	start := r.tail.Load() &^ (lineBytes - 1)
	return &Reader{ring: r, position: start, released: start}, nil
}

// Ready reports whether Next may have something to return. It is one load, for
// use in a polling loop.
func (r *Reader) Ready() bool { return r.head(r.position).stamp.Load() == r.position+1 }

// Next returns the next record, or nil if there is none yet. The record lies
// in the ring itself, and is valid until Release. The only error is ErrCorrupt.
func (r *Reader) Next() ([]byte, error) {
	for r.Ready() {
		offset := r.position & r.mask
		length, rest := r.head(offset).length, r.Capacity()-offset
		if length == skipMark && offset != 0 {
			r.position += rest
			continue
		}
		if length > r.maxRecord() || span(length) > rest {
			return nil, ErrCorrupt
		}
		r.position += span(length)
		start := offset + recordHeadBytes
		return r.data[start : start+length : start+length], nil
	}
	return nil, nil
}

// FirstByte returns that of the record that Ready has just announced, if it has any.
func (r *Reader) FirstByte() byte { return r.data[r.position&r.mask+recordHeadBytes] }

// Peek returns the record that Ready has just announced, without moving past it. It
// returns nil where Next would have to do more than look.
func (r *Reader) Peek() []byte {
	rest, length := r.data[r.position&r.mask+recordHeadBytes:], r.head(r.position).length
	if length > r.maxRecord() || int(length) > len(rest) {
		return nil
	}
	return rest[:length]
}

// Skip moves past the record that Peek has just returned.
func (r *Reader) Skip(record []byte) { r.position += span(uint32(len(record))) }

// Held returns how many bytes of the ring have been read but not released. A
// reader that releases whenever this reaches a quarter of the capacity never
// leaves the writer waiting on an empty ring.
func (r *Reader) Held() int { return int(r.position - r.released) }

// HoldsEnough reports whether it is time to Release. That is done seldom, since it takes
// a cache line from a writer that is short of room.
func (r *Reader) HoldsEnough() bool { return r.position-r.released > r.mask/16 }

// Release gives the room of all records read so far back to the writer. It is a
// full memory barrier.
func (r *Reader) Release() {
	r.released = r.position
	r.tail.Store(r.position)
}

// Position returns how many bytes of the ring have been read, modulo 2^32.
func (r *Reader) Position() uint32 { return r.position }

// Anticipate says that the record that Ready has just announced probably begins a run of
// so many bytes. Their lines then cross from the writer together, and not one by one.
func (r *Reader) Anticipate(bytes uint32) {
	if bytes > lineBytes {
		r.fetch(bytes)
	}
}

func (r *Reader) fetch(bytes uint32) {
	if r.head(r.position).length >= anticipatedBytes {
		return
	}
	for at := uint32(lineBytes); at < min(bytes, anticipatedBytes); at += lineBytes {
		fetchForReading(r.head(r.position + at))
	}
}
