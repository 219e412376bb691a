package osc

import "github.com/weft/weft/internal/base/race"

// Among more ranks than processors, the two copies through a ring cannot overlap. So the kernel
// makes one instead, where it may: the origin of a long Get reads a neighbour's created part
// itself, and the target of a long Put pulls that.

const (
	// From this length a read repays its system call.
	minReadBytes = 16 << 10
	// So much is read before other goroutines have a turn.
	readStepBytes = 1 << 20
	// From this length a Put repays the round trip for which it holds up later operations.
	minPullBytes = 256 << 10
)

// mayPull reports whether the kernel should copy an operation. The race detector would not see that.
// Only a created part has a ticket, so the origin has checked the range of all the pieces.
func (w *window) mayPull(t *target, o *operation, minBytes int) bool {
	return t.ticket != 0 && t.peer.Neighbour && !w.fallback && o.layout == nil && o.elem.Layout == nil &&
		(w.endpoint.AlwaysPull || o.size >= minBytes && !race.Enabled && w.engine.Oversubscribed())
}

// read reports whether it has done a Get. If not, that must travel, unless the window has ended.
func (w *window) read(t *target, o *operation) bool {
	if !w.mayPull(t, o, minReadBytes) {
		return false
	}
	for at := 0; w.ended == nil && t.peer.Err() == nil; {
		step := o.result.Mem[at:][:min(o.size-at, readStepBytes)]
		w.engine.BeforeCopy(len(step))
		if !w.endpoint.Puller(t.peer.Rank).Read(t.ticket, o.offset+int64(at), step) {
			t.ticket = 0
			break
		}
		at += len(step)
		if at == o.size {
			return true
		}
		w.withoutLock(t, func() {})
	}
	return false
}

// exposePart lets neighbours read the caller's part, if it can.
func (w *window) exposePart(mem []byte) {
	if tickets := w.endpoint.Tickets(); tickets != nil && w.engine.Err() == nil {
		w.ticket = tickets.ExposeToAll(mem)
	}
}

// hidePart undoes exposePart. A read that has not finished by then fails.
func (w *window) hidePart() {
	if w.ticket != 0 {
		w.endpoint.Tickets().Retract(w.ticket)
		w.ticket = 0
	}
}
