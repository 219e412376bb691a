// Package mapped provides zeroed memory, outside the heap where the system allows, that
// the other ranks of a host may be able to map.
package mapped

import (
	"bytes"
	"fmt"
	"log/slog"

	"github.com/weft/weft/internal/base/pages"
	"github.com/weft/weft/shm"
)

// Memory is in a segment, or private. It needs no lock.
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

// Allocate makes memory that neighbours can map if share is set and the folder has room
// for it, and private memory otherwise.
func Allocate(dir string, size int, share bool, log *slog.Logger) (*Memory, error) {
	if share {
		m, err := AllocateShared(dir, size)
		if err == nil {
			return m, nil
		}
		log.Info("memory cannot be shared, and will be reached by messages", "error", err)
	}
	private, err := pages.Allocate(size)
	if err != nil {
		return nil, fmt.Errorf("allocating %d bytes: %w", size, err)
	}
	return &Memory{All: private[:size:size], private: private}, nil
}

// AllocateShared makes memory that neighbours can map, or fails.
func AllocateShared(dir string, size int) (*Memory, error) {
	segment, err := shm.Create(dir, size)
	if err != nil {
		return nil, err
	}
	return &Memory{All: segment.Bytes(), segment: segment}, nil
}

// Open maps a neighbour's memory, which must hold at least size bytes.
func Open(dir string, a *Address, size int64) (*Memory, error) {
	name, _, _ := bytes.Cut(a.Name[:], []byte{0})
	segment, err := shm.Open(dir, string(name), a.Token)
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
