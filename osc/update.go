package osc

import (
	"bytes"

	"github.com/weft/weft/internal/elem"
	"github.com/weft/weft/internal/rma"
)

// updatesDirectly reports whether the caller may update mem itself and stay atomic
// against the target's handler. The owner shares the handler's lock, and a
// neighbour only the update lock. Neither may overtake updates that travel.
func (w *window) updatesDirectly(t *target, code rma.Code, mem []byte) bool {
	return (t.channel == nil || t.channel.Idle()) && (w.isSelf(t) || code.ByProcessor(mem))
}

// contested reports whether others may update a target's part at the same time as the
// caller, without the caller's engine lock. If so, updates need the part's update lock,
// unless their elements are of a kind that only the owner can update.
func (w *window) contested(t *target) bool {
	return t.hold.kind != Exclusive && (w.region.Shared || !w.isSelf(t))
}

// A long direct update goes in steps that take some microseconds each, and lets others have
// its locks between them. These are their lengths in elements.
const (
	vectorStep = 8192
	layoutStep = 1024 // each may be a run of its own
	atomicStep = 512
)

// updateDirectly applies as much of an update as it can without waiting for another rank,
// and returns how many bytes that was. The rest must travel, unless the window has ended.
func (w *window) updateDirectly(t *target, o *operation) (done int) {
	mem := t.mem[o.offset:][:o.span]
	shared := w.contested(t) && o.code.ByProcessor(mem)
	if o.size >= rma.VectorElements*o.elem.Size {
		return w.updateInSteps(t, o, mem, shared)
	}
	if shared && !t.updates.Share() {
		return 0
	}
	o.apply(mem, 0, o.size, &w.table.Updater, shared)
	if shared {
		t.updates.Unshare()
	}
	return o.size
}

func (w *window) updateInSteps(t *target, o *operation, mem []byte, shared bool) (done int) {
	if o.overwritesOperand(mem) {
		w.withoutLock(t, func() { o.data.Mem = bytes.Clone(o.data.Mem) })
	}
	u := longUpdate{mem: mem, updater: &w.table.Updater}
	if shared {
		u.lock = &t.updates
	}
	keepsLock := !shared || o.size <= maxLockedBytes // the engine's, during a step
	if !keepsLock {
		u.updater = new(rma.Updater)
	}
	for ok := true; ok && u.done < o.size && w.ended == nil && w.updatesDirectly(t, o.code, mem); {
		var tell bool
		if keepsLock {
			ok, tell = u.step(o)
		} else {
			w.withoutLock(t, func() { ok, tell = u.step(o) })
		}
		if tell && w.ended == nil {
			w.tellPeer(t.peer, codeUpdatable)
		}
		if keepsLock && u.done < o.size {
			w.withoutLock(t, func() {}) // other goroutines have their turn
		}
	}
	return u.done
}

// A longUpdate is the progress of an operation on the direct path. A pointer to the
// operation here would move every one to the heap.
type longUpdate struct {
	mem     []byte
	updater *rma.Updater
	lock    *rma.UpdateLock // nil if the engine's lock keeps out all other updates
	done    int             // bytes

	// Having failed to get the lock alone, it uses atomics up to this byte. It does so in short
	// steps, or else two long updates could keep each other from vectors for good.
	sharesUntil int
}

// step applies the next elements, and reports false if another has the update lock. Tell says
// that the target waits to hear of the lock's release.
func (u *longUpdate) step(o *operation) (ok, tell bool) {
	size, limit := o.elem.Size, vectorStep
	if o.layout != nil || o.elem.Layout != nil {
		limit = layoutStep
	}
	n, hold := min(o.size-u.done, limit*size), rma.Hold{Alone: true}
	switch {
	case u.lock == nil:
		ok = true
	case u.done < u.sharesUntil:
		hold, ok = rma.Hold{}, u.lock.Share()
	default:
		hold, ok = u.lock.Take(n / size)
		u.sharesUntil = u.done + n
	}
	if !ok {
		return false, false
	}
	if !hold.Alone {
		n = min(n, atomicStep*size)
	}
	o.apply(u.mem, u.done, n, u.updater, !hold.Alone)
	u.done += n
	return true, u.lock != nil && u.lock.Release(hold)
}

// overwritesOperand reports whether an early part of an update of mem could change the
// operand of a later one.
func (o *operation) overwritesOperand(mem []byte) bool {
	data, result := o.data.Mem, o.result.Mem
	return elem.Overlap(data, mem) || elem.Overlap(data, result) && elem.Address(data) != elem.Address(result)
}
