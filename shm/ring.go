package shm

import "github.com/weft/weft/internal/transport/ring"

// ErrCorrupt reports that a ring holds something that no Writer wrote, or that
// the records of a [MessageConn] make no sense.
var ErrCorrupt = ring.ErrCorrupt

// RingBytes returns how much memory a ring of the given capacity needs. The
// capacity is a power of two from 1 KiB to 1 GiB.
func RingBytes(capacity int) int { return ring.Bytes(capacity) }

// Writer is the end of a ring that adds records.
type Writer struct{ end ring.Writer }

// NewWriter returns the writing end of a ring in mem, which must be zeroed,
// aligned to 8 bytes and of a size that [RingBytes] returns.
func NewWriter(mem []byte) (*Writer, error) {
	w, err := ring.NewWriter(mem)
	if err != nil {
		return nil, err
	}
	return &Writer{*w}, nil
}

// MaxRecord returns the length of the longest record that the ring carries, which
// is just under a quarter of its capacity.
func (w *Writer) MaxRecord() int { return w.end.MaxRecord() }

// Reserve returns room for a record of n bytes, to be filled and then published
// by Commit. It returns nil if the ring is too full for now, and panics if n is
// negative or more than MaxRecord.
func (w *Writer) Reserve(n int) []byte { return w.end.Reserve(n) }

// Commit publishes the record that the last Reserve made room for. It is a full
// memory barrier.
func (w *Writer) Commit() { w.end.Commit() }

// Reader is the end of a ring that takes records.
type Reader struct{ end ring.Reader }

// NewReader returns the reading end of the ring in mem. See [NewWriter].
func NewReader(mem []byte) (*Reader, error) {
	r, err := ring.NewReader(mem)
	if err != nil {
		return nil, err
	}
	return &Reader{*r}, nil
}

// Next returns the next record, or nil if there is none yet. The record lies
// in the ring itself, and is valid until Release. The only error is ErrCorrupt.
func (r *Reader) Next() ([]byte, error) { return r.end.Next() }

// Release gives the room of all records read so far back to the writer. It is a
// full memory barrier.
func (r *Reader) Release() { r.end.Release() }
