package rma

import (
	"github.com/weft/weft/internal/elem"
	"github.com/weft/weft/internal/engine"
)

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
	Control(from *engine.Peer, h *engine.Header) error
	// Drained reports that the region's last long transfer with an origin has ended.
	Drained(origin *engine.Peer)
}

// A Postponer keeps the frames that a region's handlers cannot serve while another process
// holds its UpdateLock alone. It gives them to Table.Serve later, in order.
type Postponer interface {
	// Postpone keeps a copy of a frame. An error is as a handler's.
	Postpone(from *engine.Peer, h *engine.Header, body []byte) error
	// Postponing reports whether an origin's updates and flushes must go to Postpone.
	Postponing(origin *engine.Peer) bool
}

// Region is memory that peers may access.
type Region struct {
	Mem        []byte
	Access     Access
	Controller Controller

	// Shared says that the memory is also updated without the engine's lock.
	Shared bool
	// Updates, if not nil, is taken by all who do so, and needs a Postponer. Without it
	// they may be the program's own atomics, and handlers must use atomics too.
	Updates   *UpdateLock
	Postponer Postponer
	// Aligned makes an update fail unless the processor can do it atomically.
	Aligned bool
	// Resolve, if not nil, stands in for Mem. It returns nil for bytes out of range.
	Resolve func(offset, size uint64) []byte

	// Written is notified after each remote write.
	Written engine.Signal

	table     *Table
	key       Key
	transfers map[*transfer]struct{}
	moving    map[*engine.Peer]int // how many of them each origin has
	faults    map[int]outcome      // by origin: a failed write that no reply has reported
}

// Add gives a region a key, by which it can be accessed from now on.
func (t *Table) Add(r *Region) Key {
	r.table, r.key = t, t.newKey()
	t.regions.Put(r.key, r)
	return r.key
}

// Key returns the region's key.
func (r *Region) Key() Key { return r.key }

// Remove kills the region's key. Its memory is not touched again, and transfers
// under way fail.
func (r *Region) Remove() {
	r.Controller = nil
	r.stopTransfers(badKey, anyTransfer)
	r.table.regions.Delete(r.key)
	r.table.last = nil
}

// Withdraw fails the transfers under way in mem, which is no longer to be found
// through Resolve.
func (r *Region) Withdraw(mem []byte) {
	r.stopTransfers(badRange, func(x *transfer) bool { return elem.Overlap(x.mem, mem) })
}

// Moving reports whether an origin has a long transfer under way in the region.
func (r *Region) Moving(origin *engine.Peer) bool { return len(r.moving) > 0 && r.moving[origin] > 0 }

// locate returns the bytes that an access covers, or why it may not.
func (r *Region) locate(offset, size uint64, need Access) ([]byte, outcome) {
	switch {
	case r == nil:
		return nil, badKey
	case r.Access&need != need:
		return nil, badAccess
	case r.Resolve != nil:
		if mem := r.Resolve(offset, size); mem != nil {
			return mem, succeeded
		}
		return nil, badRange
	case offset > uint64(len(r.Mem)) || size > uint64(len(r.Mem))-offset:
		return nil, badRange
	}
	mem := r.Mem[offset : offset+size]
	if need == Atomic && r.Aligned && elem.Address(mem)%8 != 0 {
		return nil, badRange
	}
	return mem, succeeded
}

// Locate is locate for an access by the region's owner, or through a mapping.
func (r *Region) Locate(offset int64, size int64, need Access) ([]byte, error) {
	mem, result := r.locate(uint64(offset), uint64(size), need)
	return mem, outcomeErrors[result]
}

// postpones reports whether an origin's updates and flushes must wait behind earlier ones.
func (r *Region) postpones(origin *engine.Peer) bool {
	return r != nil && r.Updates != nil && r.Postponer.Postponing(origin)
}

// An updateTurn is a handler's right to update a region, for the length of one frame.
type updateTurn struct {
	lock   *UpdateLock // if it has been taken
	hold   Hold
	shared bool // the updates must use atomics
}

// beginUpdates takes what a handler needs for updates of about so many elements, and
// reports false if they must be postponed.
func (r *Region) beginUpdates(elements int) (turn updateTurn, ok bool) {
	if r.Updates == nil {
		return updateTurn{shared: r.Shared}, true
	}
	hold, ok := r.Updates.takeAsOwner(elements)
	if !ok {
		return updateTurn{}, false
	}
	return updateTurn{r.Updates, hold, !hold.Alone}, true
}

// end tells nobody of the release. No frame can have been postponed during the turn, and
// the notice for any earlier ones is on its way.
func (u *updateTurn) end() {
	if u.lock != nil {
		u.lock.Release(u.hold)
	}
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
