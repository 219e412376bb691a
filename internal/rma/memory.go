package rma

import (
	"bytes"
	"fmt"
	"math"

	"github.com/weft/weft/internal/base/errs"
	"github.com/weft/weft/internal/base/pages"
	"github.com/weft/weft/shm"
)

// HeadBytes is the room that a Memory keeps for its users' shared words, on cache
// lines of their own.
const HeadBytes = 128

// Memory is zeroed memory, outside the heap where the system allows, which other
// ranks of the host can map if it is in a segment. It needs no lock.
type Memory struct {
	All     []byte
	segment *shm.Segment
	private []byte
}

// Address tells another rank how to map a Memory. The zero Address says that it
// cannot. It is laid out alike on all machines.
type Address struct {
	Name  [48]byte
	Token shm.Token
}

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
	if share {
		m, err := t.AllocateShared(size)
		if err == nil {
			return m, nil
		}
		t.Engine.Logger().Info("memory cannot be shared, and will be reached by messages", "error", err)
	}
	private, err := pages.Allocate(size)
	if err != nil {
		return nil, fmt.Errorf("allocating %d bytes: %w", size, err)
	}
	return &Memory{All: private[:size:size], private: private}, nil
}

// AllocateShared makes memory that neighbours can map, or fails.
func (t *Table) AllocateShared(size int) (*Memory, error) {
	segment, err := shm.Create(t.shmDir, size)
	if err != nil {
		return nil, err
	}
	return &Memory{All: segment.Bytes(), segment: segment}, nil
}

// Map maps a neighbour's memory, which must hold at least size bytes.
func (t *Table) Map(a *Address, size int64) (*Memory, error) {
	name, _, _ := bytes.Cut(a.Name[:], []byte{0})
	segment, err := shm.Open(t.shmDir, string(name), a.Token)
	if err != nil {
		return nil, err
	}
	if int64(len(segment.Bytes())) < size {
		segment.Close()
		return nil, fmt.Errorf("the segment %s is shorter than its owner states", name)
	}
	return &Memory{All: segment.Bytes(), segment: segment}, nil
}

// Address returns how to map m.
func (m *Memory) Address() (a Address) {
	if m.segment != nil {
		copy(a.Name[:], m.segment.Name())
		a.Token = m.segment.Token()
	}
	return a
}

// Unlink lets no more ranks map m, and leaves no file.
func (m *Memory) Unlink() {
	if m.segment != nil {
		_ = m.segment.Unlink() // a file that stays is swept later
	}
}

// Close unmaps m.
func (m *Memory) Close() {
	if m.segment != nil {
		m.segment.Close()
	} else {
		pages.Free(m.private)
		m.private = nil
	}
}
