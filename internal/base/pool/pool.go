// Package pool lends short-lived staging buffers.
//
// A bytebufferpool.Pool adapts itself to one size and drops buffers much larger,
// so there is one for each power of two.
package pool

import (
	"math/bits"
	"sync/atomic"

	"github.com/valyala/bytebufferpool"
)

// Buffer is a borrowed buffer. Its bytes are B.
type Buffer = bytebufferpool.ByteBuffer

// The sizes that bytebufferpool tells apart.
const (
	minShift = 6
	maxShift = 25
)

var classes [maxShift - minShift + 1]struct {
	_ [0]atomic.Uint64 // aligns the pool's 64-bit counters on 32-bit machines
	bytebufferpool.Pool
}

func class(n int) int { return max(bits.Len(uint(max(n, 1)-1)), minShift) - minShift }

// Get returns a buffer of n bytes with unspecified contents, aligned for any
// element type.
func Get(n int) *Buffer {
	c := class(n)
	if c >= len(classes) {
		return &Buffer{B: make([]byte, n)}
	}
	b := classes[c].Get()
	if size := 1 << (c + minShift); cap(b.B) != size {
		b.B = make([]byte, size)
	}
	b.B = b.B[:n]
	return b
}

// Copy returns a buffer that holds a copy of p.
func Copy(p []byte) *Buffer {
	b := Get(len(p))
	copy(b.B, p)
	return b
}

// Put takes a buffer back. It ignores nil.
func Put(b *Buffer) {
	if b == nil {
		return
	}
	if c := class(cap(b.B)); c < len(classes) {
		b.B = b.B[:cap(b.B)] // the pool learns its size from the length
		classes[c].Put(b)
	}
}
