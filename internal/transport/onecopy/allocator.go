package onecopy

import (
	"slices"

	"github.com/weft/weft/internal/mapped"
	"github.com/weft/weft/rcache"
)

// An Allocator knows the memory that a rank has allocated for its messages. Its zero value is empty.
type Allocator struct {
	byStart map[*byte]*Allocation
	shared  *rcache.Cache[*Allocation] // finds them by any part
}

// An Allocation is one piece of that.
type Allocation struct {
	Bytes   []byte
	Memory  *mapped.Memory // nil if the bytes are in the heap
	Readers []int          // the ranks that may have mapped it

	address mapped.Address
	ref     rcache.Ref[*Allocation]
}

// Add takes a new allocation, which has some bytes.
func (a *Allocator) Add(piece *Allocation) {
	if a.byStart == nil {
		a.byStart, a.shared = map[*byte]*Allocation{}, rcache.New(rcache.Config[*Allocation]{})
	}
	a.byStart[&piece.Bytes[0]] = piece
	if piece.Memory != nil {
		piece.address = piece.Memory.Address()
	}
	if piece.address != (mapped.Address{}) {
		piece.ref, _ = a.shared.Insert(piece.Bytes, 0, piece) // fails only for no bytes
	}
}

// Remove returns the allocation that starts where mem does, or nil, and forgets it.
func (a *Allocator) Remove(mem []byte) *Allocation {
	start := &mem[0]
	piece := a.byStart[start]
	delete(a.byStart, start)
	if piece != nil && !piece.ref.IsZero() {
		_ = a.shared.Delete(piece.ref) // released only here
	}
	return piece
}

// Holding returns the shared allocation that mem lies in, or nil.
func (a *Allocator) Holding(mem []byte) *Allocation {
	if len(a.byStart) == 0 {
		return nil
	}
	ref, ok := a.shared.Find(mem, 0)
	if !ok {
		return nil
	}
	piece := ref.Handle()
	_ = a.shared.Release(ref)
	return piece
}

// find says where mem is if it lies in a shared allocation, which the rank may then map.
func (a *Allocator) find(mem []byte, rank int) (source, bool) {
	piece := a.Holding(mem)
	if piece == nil {
		return source{}, false
	}
	if !slices.Contains(piece.Readers, rank) {
		piece.Readers = append(piece.Readers, rank)
	}
	return source{offset: addressOf(mem) - addressOf(piece.Bytes), memory: piece.address}, true
}

// Unlink leaves no file. The memory stays.
func (a *Allocator) Unlink() {
	for _, piece := range a.byStart {
		if piece.Memory != nil {
			piece.Memory.Unlink()
		}
	}
}
