package osc

import "github.com/weft/weft/internal/rma"

// StallLongUpdate leaves a target's update lock as a long update does that is stopped in the
// middle of a step, until goOn.
func StallLongUpdate[T any](w *Window[T], rank int) (goOn func()) {
	v, t := w.w, &w.w.targets[rank]
	letGo := func(hold rma.Hold) {
		v.engine.Lock()
		defer v.engine.Unlock()
		if t.updates.Release(hold) {
			v.tellPeer(t.peer, codeUpdatable)
		}
	}
	for {
		hold, ok := t.updates.Take(vectorStep)
		if hold.Alone {
			return func() { letGo(hold) }
		}
		if ok {
			letGo(hold)
		}
	}
}

// ReleaseSilently ends a stall as a rank does that has yet to tell the target, and may never.
func ReleaseSilently[T any](w *Window[T], rank int) (tell func()) {
	t := &w.w.targets[rank]
	t.updates.Release(rma.Hold{Alone: true})
	return func() { w.w.tellUpdatable(t) }
}

// Freeing reports whether Free has been called.
func Freeing[T any](w *Window[T]) bool {
	w.w.engine.Lock()
	defer w.w.engine.Unlock()
	return w.w.freeing
}

// StallShortUpdate is StallLongUpdate for one that uses atomics.
func StallShortUpdate[T any](w *Window[T], rank int) (goOn func()) {
	updates := &w.w.targets[rank].updates
	for !updates.Share() {
		continue
	}
	return updates.Unshare
}

// Postponed returns the bytes that the caller keeps of postponed frames, and from how many origins.
func Postponed[T any](w *Window[T]) (bytes, origins int) {
	w.w.engine.Lock()
	defer w.w.engine.Unlock()
	w.w.engine.Poll()
	for _, b := range w.w.postponed {
		bytes += b.bytes
	}
	return bytes, len(w.w.postponed)
}
