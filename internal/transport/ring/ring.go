// Package ring carries records from one writer to one reader through memory that
// both can see, with no lock and no system call. Package shm offers it to users,
// and ranks use it directly.
//
// Neither end trusts the other: whatever is written into the memory, the result
// is a record or an error.
package ring

import (
	"errors"
	"fmt"
	"sync/atomic"
	"unsafe"
)

// A ring is its tail followed by a power-of-two number of bytes:
//
//	0    tail: the position up to which the reader has freed the ring
//	128  records, each starting on a 64-byte line
//
//	record:  stamp (4) | length (4) | payload | padding to the next line
//
// Positions count bytes from the ring's creation and wrap at 2^32. The writer
// publishes a record by storing its stamp, which is its own position plus one.
// The reader polls that word, so a short record crosses between processors in
// one cache line, and no shared head is needed. A record never wraps: where it
// would, a record whose length is skipMark covers the rest of the lap.
//
// Only 32-bit atomics are used, as they are lock-free on every target.
const (
	controlBytes    = 128 // two lines, since processors fetch lines in pairs
	lineBytes       = 64
	recordHeadBytes = 8
	skipMark        = 1<<32 - 1
)

// anticipatedBytes is the most that either end fetches before it is needed. A record that
// is longer itself is copied fastest if the processor is left to stream it.
const anticipatedBytes = 16 * lineBytes

// The bounds of a ring's capacity.
const (
	MinCapacity = 1 << 10
	MaxCapacity = 1 << 30
)

// ErrCorrupt reports that a ring holds something that no Writer wrote.
var ErrCorrupt = errors.New("shm: the ring is corrupt")

// Bytes returns how much memory a ring of the given capacity needs.
func Bytes(capacity int) int { return controlBytes + capacity }

// ValidCapacity reports whether n is a power of two within the bounds.
func ValidCapacity(n int) bool { return n >= MinCapacity && n <= MaxCapacity && n&(n-1) == 0 }

// ring is what both ends know about the memory between them.
type ring struct {
	tail *atomic.Uint32 // written by the reader; read by the writer only when short of room
	data []byte
	mask uint32
}

type recordHead struct {
	stamp  atomic.Uint32
	length uint32
}

func newRing(mem []byte) (ring, error) {
	capacity := len(mem) - controlBytes
	if !ValidCapacity(capacity) {
		return ring{}, fmt.Errorf("shm: %d bytes is not the size of a ring; see RingBytes", len(mem))
	}
	// The cast puts an atomic word in memory that Go did not allocate as one.
	base := unsafe.Pointer(unsafe.SliceData(mem))
	if uintptr(base)%recordHeadBytes != 0 {
		return ring{}, errors.New("shm: a ring's memory must be aligned to 8 bytes")
	}
	return ring{tail: (*atomic.Uint32)(base), data: mem[controlBytes:], mask: uint32(capacity - 1)}, nil
}

// head returns the header of the record at a position. Positions are multiples
// of a line, so the header is aligned and inside the ring.
func (r *ring) head(position uint32) *recordHead {
	return (*recordHead)(unsafe.Add(unsafe.Pointer(unsafe.SliceData(r.data)), position&r.mask))
}

// Capacity returns how many bytes of records the ring holds.
func (r *ring) Capacity() uint32 { return r.mask + 1 }

// maxRecord keeps records to a quarter of the ring, so that the writer fills
// one while the reader empties another.
func (r *ring) maxRecord() uint32 { return r.Capacity()/4 - recordHeadBytes }

// span returns the room that a record with the given payload takes.
func span(length uint32) uint32 {
	return (recordHeadBytes + length + lineBytes - 1) &^ (lineBytes - 1)
}
