package rma

import (
	"fmt"
	"math"

	"github.com/weft/weft/internal/base/errs"
	"github.com/weft/weft/internal/mapped"
)

// HeadBytes is the room that a Memory keeps for its users' shared words, on cache
// lines of their own.
const HeadBytes = 128

// Memory is what a window or a region allocates.
type Memory = mapped.Memory

// Address tells another rank how to map a Memory.
type Address = mapped.Address

// SizeOf returns the bytes of heads and of count elements, or errs.ErrCount.
func SizeOf(heads int, count int64, elemBytes int) (int, error) {
	if count < 0 || elemBytes > 0 && count > (math.MaxInt-int64(heads+2)*HeadBytes)/int64(elemBytes) {
		return 0, fmt.Errorf("%w: %d elements of %d bytes cannot be allocated", errs.ErrCount, count, elemBytes)
	}
	return heads*HeadBytes + int(count)*elemBytes, nil
}

// Allocate makes memory that neighbours can map if share is set and there is room
// for it, and private memory otherwise.
func (t *Table) Allocate(size int, share bool) (*Memory, error) {
	return mapped.Allocate(t.endpoint.ShmDir, size, share, t.Engine.Logger())
}

// AllocateShared makes memory that neighbours can map, or fails.
func (t *Table) AllocateShared(size int) (*Memory, error) {
	return mapped.AllocateShared(t.endpoint.ShmDir, size)
}

// Map maps a neighbour's memory, which must hold at least size bytes.
func (t *Table) Map(a *Address, size int64) (*Memory, error) {
	return mapped.Open(t.endpoint.ShmDir, a, size)
}
