package pt2pt

import (
	"fmt"
	"math"

	"github.com/weft/weft/internal/base/errs"
	"github.com/weft/weft/internal/elem"
	"github.com/weft/weft/internal/engine"
	"github.com/weft/weft/internal/mapped"
	"github.com/weft/weft/internal/transport"
	"github.com/weft/weft/internal/transport/onecopy"
)

// minMappedBytes keeps short allocations, whose messages are eager, from costing a mapping.
const minMappedBytes = 16 << 10

var errNotAllocated = fmt.Errorf("%w: the slice does not start where one from Alloc does, or has been freed", errs.ErrClosed)

// Alloc returns zeroed memory for n elements, which neighbours can pull messages from.
func (ep *Endpoint) Alloc(t *elem.Type, n int) ([]byte, error) {
	if err := ep.CheckType(t); err != nil {
		return nil, err
	}
	if n < 0 || n > math.MaxInt/2/max(t.Size, 1) {
		return nil, fmt.Errorf("%w: %d elements of %d bytes cannot be allocated", errs.ErrCount, n, t.Size)
	}
	e, piece, size := ep.Engine, new(onecopy.Allocation), n*t.Size
	if size < minMappedBytes {
		piece.Bytes = elem.AsBytes(make([]uint64, (size+7)/8))[:size:size] // aligned for any type
	} else {
		var err error
		if piece.Memory, err = mapped.Allocate(ep.ShmDir, size, ep.tickets != nil, e.Logger()); err != nil {
			return nil, err
		}
		piece.Bytes = piece.Memory.All
	}
	e.Lock()
	err := e.Err()
	if err == nil && size > 0 {
		ep.allocator.Add(piece)
	}
	e.Unlock()
	if err != nil && piece.Memory != nil {
		piece.Memory.Close()
	}
	return piece.Bytes, err
}

// IsMapped reports whether neighbours can copy a message from buf through a mapping. The
// caller holds the lock.
func (ep *Endpoint) IsMapped(buf elem.Buffer) bool {
	return !buf.Scattered() && ep.allocator.Holding(buf.Mem) != nil
}

// Free gives back the memory from Alloc that starts where mem does.
func (ep *Endpoint) Free(mem []byte) error {
	e := ep.Engine
	e.Lock()
	piece := ep.allocator.Remove(mem)
	if piece != nil && piece.Memory != nil {
		piece.Memory.Unlink() // first, so that nobody maps it after hearing of this
		token := piece.Memory.Address().Token
		for _, rank := range piece.Readers {
			if e.Err() == nil {
				ep.peers[rank].Post(&engine.Header{Kind: engine.KindFreed}, token[:], transport.Urgent)
			}
		}
	}
	e.Unlock()
	if piece == nil {
		return errNotAllocated
	}
	if piece.Memory != nil {
		piece.Memory.Close()
	}
	return nil
}
