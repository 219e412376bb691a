package osc

import (
	"context"

	"github.com/weft/weft/internal/base/pool"
	"github.com/weft/weft/internal/elem"
	"github.com/weft/weft/internal/rma"
)

// The direct path serves a target whose part is in the caller's own address space:
// the caller itself, or a neighbour's allocated part. An operation is complete when
// its call returns.

func (w *window) isSelf(t *target) bool { return t.peer.Rank == w.engine.Rank() }

// updatesDirectly reports whether the caller may update mem itself and stay atomic
// against the target's handler. The owner shares the handler's lock, and a
// neighbour only its processor atomics. Neither may overtake updates that travel.
func (w *window) updatesDirectly(t *target, code rma.Code, mem []byte) bool {
	return (t.channel == nil || t.channel.Idle()) && (w.isSelf(t) || code.ByProcessor(mem))
}

// contested reports whether others may update a target's part at the same time as the
// caller, without the caller's engine lock. If not, whole vectors can be combined
// at once, which is many times faster than an atomic instruction for each element.
func (w *window) contested(t *target) bool {
	return t.hold.kind != Exclusive && (w.region.Shared || !w.isSelf(t))
}

func (w *window) direct(t *target, o *operation) {
	mem := t.mem[o.offset:][:o.span]
	shared := w.contested(t)
	needsLock := o.code != 0 && (!shared || !o.code.ByProcessor(mem))
	if o.size <= maxLockedBytes || needsLock {
		o.apply(mem, &w.table.Updater, shared)
		return
	}
	t.copying++
	w.engine.Unlock()
	o.apply(mem, new(rma.Updater), true)
	w.engine.Lock()
	t.copying--
	w.engine.Notify(&w.changed)
}

// awaitCopies waits for other goroutines' long direct operations on a target, which
// must not outlast their epoch or the mapping. The caller has shut out new ones.
func (w *window) awaitCopies(t *target) {
	for t.copying > 0 {
		_ = w.engine.Wait(context.Background(), &w.changed) // that context never ends
	}
}

func (w *window) awaitAllCopies() {
	for rank := range w.targets {
		w.awaitCopies(&w.targets[rank])
	}
}

// apply carries out an operation on the target's bytes from its lowest to its highest.
func (o *operation) apply(mem []byte, u *rma.Updater, shared bool) {
	if o.layout == nil {
		o.applyRun(mem, 0, u, shared)
		return
	}
	lo, _ := o.layout.Bounds()
	at, size := 0, o.elem.Size
	for offset, length := range o.layout.Runs(0) {
		o.applyRun(mem[(offset-lo)*size:][:length*size], at, u, shared)
		at += length * size
	}
}

// stageElements is how many scattered elements are gathered at a time for an update.
const stageElements = 2048

// applyRun does the part of an operation that starts at the given byte of the
// origin's buffers.
func (o *operation) applyRun(run []byte, at int, u *rma.Updater, shared bool) {
	switch {
	case o.verb == put:
		o.data.Pack(run, at)
	case o.verb == get:
		o.result.Unpack(run, at)
	case o.elem.Layout == nil:
		u.Apply(o.code, run, part(o.data, at, len(run)), part(o.result, at, len(run)), shared)
	default:
		staged := pool.Get(min(len(run), stageElements*o.elem.Size))
		defer pool.Put(staged)
		for len(run) > 0 {
			operand := staged.B[:min(len(run), len(staged.B))]
			o.data.Pack(operand, at)
			u.Apply(o.code, run[:len(operand)], operand, nil, shared)
			run, at = run[len(operand):], at+len(operand)
		}
	}
}

// part returns some bytes of a buffer that is not scattered, or nil if it is unused.
func part(b elem.Buffer, at, n int) []byte {
	if len(b.Mem) == 0 {
		return nil
	}
	return b.Mem[at:][:n]
}
