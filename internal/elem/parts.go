package elem

import (
	"math/bits"
	"unsafe"
)

// Parts is a buffer for each rank. The zero Parts has none.
type Parts struct {
	slices [][]byte // whose lengths count elements
	picked []Buffer // or else these
	t      *Type
}

// PartsOf views slices whose elements t describes, with no copy. All slices have headers of one layout.
func PartsOf[T any](slices [][]T, t *Type) Parts {
	return Parts{slices: *(*[][]byte)(unsafe.Pointer(&slices)), t: t}
}

// Picked returns the given buffers as Parts.
func Picked(buffers []Buffer) Parts { return Parts{picked: buffers} }

// Len returns the number of parts.
func (p *Parts) Len() int { return len(p.slices) + len(p.picked) }

// At returns a rank's part.
func (p *Parts) At(rank int) Buffer {
	if p.picked != nil {
		return p.picked[rank]
	}
	s := p.slices[rank]
	return Buffer{Mem: unsafe.Slice(unsafe.SliceData(s), len(s)*p.t.Size), Type: p.t}
}

// Measure returns the length of all the parts, and a hash of their several lengths.
func (p *Parts) Measure() (total int, hash uint32) {
	for rank := range p.Len() {
		n := p.At(rank).Len()
		total, hash = total+n, bits.RotateLeft32(hash+uint32(n), 13)*0x9e3779b1
	}
	return total, hash
}
