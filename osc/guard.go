package osc

import (
	"runtime"
	"sync/atomic"

	"github.com/weft/weft/internal/base/race"
	"github.com/weft/weft/internal/elem"
	"github.com/weft/weft/internal/rma"
)

// A guard is the fast path of a target. It lets short direct operations reach a target without the engine's lock and
// without the checks of the epoch. An operation that has passed those checks opens it,
// and whatever might change their result shuts it first. Its word holds what it
// allows, and above that the number of callers inside.
//
// Leaving is a full memory barrier, so an operation is complete when its call returns.
type guard struct{ word atomic.Uint32 }

// A pass is something that a guard allows.
type pass = uint32

const (
	mayCopy   pass = 1 << iota
	mayUpdate      // 8-byte numbers, under the part's update lock
	mayFlush       // which then has nothing to do
	inside
)

func (g *guard) allows(p pass) bool { return g.word.Load()&p != 0 }

// enter reports whether the caller may go on, and then it must leave.
func (g *guard) enter(p pass) bool {
	for word := g.word.Load(); word&p != 0; word = g.word.Load() {
		if g.word.CompareAndSwap(word, word+inside) {
			return true
		}
	}
	return false
}

func (g *guard) leave() { g.word.Add(^(inside - 1)) }

// shut waits for those inside, who have a short copy left at most and need no lock for it.
func (g *guard) shut() {
	if g.word.Load() == 0 {
		return
	}
	for g.word.And(^(inside - 1)); g.word.Load() != 0; {
		runtime.Gosched()
	}
}

// openGuard follows a direct operation that the epoch has permitted.
func (w *window) openGuard(t *target) {
	if t.guard.allows(mayCopy) || t.channel != nil && !t.channel.Idle() || w.endpoint.Observed() {
		return
	}
	passes := mayCopy
	// A rank that polls its own part must serve the others meanwhile.
	if rma.WideAtomics && elem.Address(t.mem)%8 == 0 && w.contested(t) && (!w.served || !w.isSelf(t)) {
		passes |= mayUpdate
	}
	if w.access.kind >= locks {
		passes |= mayFlush
	}
	t.guard.word.Store(passes)
	if !t.opened {
		t.opened, w.opened = true, append(w.opened, t)
	}
}

func (w *window) shutGuards() {
	for _, t := range w.opened {
		t.guard.shut()
		t.opened = false
	}
	w.opened = w.opened[:0]
}

// reach returns the target if it has n bytes from an offset on, and they are few enough
// for a guard. It reads only what never changes.
func (w *window) reach(rank int, offset int64, n int) *target {
	if uint(rank) >= uint(len(w.targets)) || n > maxLockedBytes || offset > w.targets[rank].bytes-int64(n) {
		return nil
	}
	return &w.targets[rank]
}

// fetchAtOnce replaces an integer of 8 bytes with the target's, and adds it there if asked
// to. It does nothing unless the target's guard is open and its update lock can be shared.
func (w *window) fetchAtOnce(rank, disp int, element *elem.Type, value *uint64, add bool) bool {
	offset := offsetOf(disp, 8)
	t := w.reach(rank, offset, 8)
	if t == nil || !element.Class.Exact() || !t.guard.enter(mayUpdate) {
		return false
	}
	if !t.updates.TryShare() {
		t.guard.leave()
		return false
	}
	race.Release()
	word := rma.Word(t.mem[offset:])
	if add {
		*value = word.Add(*value) - *value
	} else {
		*value = word.Load()
	}
	race.Acquire()
	t.updates.Unshare()
	t.guard.leave()
	return true
}

// sumAtOnce adds 8-byte numbers to the target's. It does nothing unless they are such
// numbers, the target's guard is open and its update lock can be had at once.
func (w *window) sumAtOnce(rank, disp int, terms elem.Buffer) (done bool) {
	offset, n := offsetOf(disp, 8), len(terms.Mem)
	t := w.reach(rank, offset, n)
	if t == nil || terms.Type.Size != 8 || !t.guard.enter(mayUpdate) {
		return false
	}
	mem, tell := t.mem[offset:][:n], false
	if n >= 8*rma.VectorElements {
		done, tell = sumAlone(&t.updates, mem, terms)
	} else if t.updates.TryShare() {
		done = rma.AddAtomically(rma.CodeOf(elem.Sum, terms.Type.Class), mem, terms.Mem)
		t.updates.Unshare()
	}
	t.guard.leave()
	if tell {
		w.tellUpdatable(t)
	}
	return done
}

// sumAlone adds whole vectors, if it can have the lock alone. Tell is as from its Release.
func sumAlone(lock *rma.UpdateLock, mem []byte, terms elem.Buffer) (done, tell bool) {
	sum := elem.KernelFor(elem.Sum, terms.Type.Class)
	if sum == nil || elem.Overlap(mem, terms.Mem) {
		return false, false
	}
	hold, ok := lock.TryTake(len(mem) / 8)
	if !ok {
		return false, false
	}
	if hold.Alone {
		sum(mem, mem, terms.Mem)
	}
	return hold.Alone, lock.Release(hold)
}

// tellUpdatable may come as late as during Free, which cannot end without it.
func (w *window) tellUpdatable(t *target) {
	w.engine.Lock()
	defer w.engine.Unlock()
	if w.broken == nil && !w.freed && w.engine.Err() == nil {
		w.tellPeer(t.peer, codeUpdatable)
	}
}
