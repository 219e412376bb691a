package rma

import "github.com/weft/weft/internal/engine"

// Access is a set of rights.
type Access uint8

// The rights.
const (
	Read Access = 1 << iota
	Write
	Atomic

	All = Read | Write | Atomic
)

// A Controller gives a region a protocol of its own, such as locks.
type Controller interface {
	// Control handles a Control frame. If the frame wants a reply, the controller
	// gives it with Reply, now or later.
	Control(from *engine.Peer, h *engine.Header, body []byte) error
}

// Region is memory that peers may access.
type Region struct {
	Mem        []byte
	Access     Access
	Controller Controller

	// Written is notified after each remote write.
	Written engine.Signal

	table     *Table
	key       Key
	transfers map[*transfer]struct{}
	faults    map[int]outcome // by origin: a failed write that no reply has reported
}

// Add gives a region a key, by which it can be accessed from now on.
func (t *Table) Add(r *Region) Key {
	r.table, r.key = t, t.newKey()
	t.regions[r.key] = r
	return r.key
}

// Key returns the region's key.
func (r *Region) Key() Key { return r.key }

// Remove kills the region's key. Its memory is not touched again, and transfers
// under way fail.
func (r *Region) Remove() {
	r.stopTransfers(nil)
	delete(r.table.regions, r.key)
	r.table.last = nil
}

// locate returns the bytes that an access covers, or why it may not.
func (r *Region) locate(offset, size uint64, need Access) ([]byte, outcome) {
	switch {
	case r == nil:
		return nil, badKey
	case r.Access&need != need:
		return nil, badAccess
	case offset > uint64(len(r.Mem)) || size > uint64(len(r.Mem))-offset:
		return nil, badRange
	}
	return r.Mem[offset : offset+size], succeeded
}

// Locate is locate for an access by the region's owner, or through a mapping.
func (r *Region) Locate(offset int64, size int, need Access) ([]byte, error) {
	mem, result := r.locate(uint64(offset), uint64(size), need)
	return mem, outcomeErrors[result]
}

// noteFault keeps the outcome of a write that has no reply, for the next that has.
func (r *Region) noteFault(origin int, result outcome) {
	if r == nil || result == succeeded {
		return
	}
	if r.faults == nil {
		r.faults = map[int]outcome{}
	}
	r.faults[origin] = result
}

func (r *Region) takeFault(origin int) outcome {
	if len(r.faults) == 0 {
		return succeeded
	}
	defer delete(r.faults, origin)
	return r.faults[origin]
}
