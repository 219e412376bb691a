package osc

import (
	"context"

	"github.com/weft/weft/internal/base/pool"
	"github.com/weft/weft/internal/elem"
	"github.com/weft/weft/internal/rma"
)

// The direct path serves a target whose part is in the caller's own address space:
// the caller itself, or a neighbour's allocated part. An operation is complete when
// its call returns, unless it is an update that another holds up; see update.go.

func (w *window) isSelf(t *target) bool { return t.peer.Rank == w.engine.Rank() }

// direct does what it can of an operation, and returns how many bytes that was.
func (w *window) direct(t *target, o *operation) (done int) {
	if o.code != 0 {
		return w.updateDirectly(t, o)
	}
	mem := t.mem[o.offset:][:o.span]
	if o.size <= maxLockedBytes {
		o.apply(mem, 0, o.size, nil, false)
	} else {
		w.withoutLock(t, func() { o.apply(mem, 0, o.size, nil, false) })
	}
	return o.size
}

// withoutLock does part of a direct operation without the engine's lock.
func (w *window) withoutLock(t *target, part func()) {
	t.copying++
	w.engine.Unlock()
	part()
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

// apply carries out n bytes of an operation, from the given byte of the origin's buffers
// on. Mem is the target's bytes from the operation's lowest to its highest.
func (o *operation) apply(mem []byte, at, n int, u *rma.Updater, shared bool) {
	if o.layout == nil {
		o.applyRun(mem[at:][:n], at, u, shared)
		return
	}
	lo, _ := o.layout.Bounds()
	end, size := at+n, o.elem.Size
	for offset, length := range o.layout.Runs(at / size) {
		run := mem[(offset-lo)*size:][:min(length*size, end-at)]
		o.applyRun(run, at, u, shared)
		at += len(run)
		if at == end {
			break
		}
	}
}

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
		staged := pool.Get(len(run))
		o.data.Pack(staged.B, at)
		u.Apply(o.code, run, staged.B, nil, shared)
		pool.Put(staged)
	}
}

// part returns some bytes of a buffer that is not scattered, or nil if it is unused.
func part(b elem.Buffer, at, n int) []byte {
	if len(b.Mem) == 0 {
		return nil
	}
	return b.Mem[at:][:n]
}
