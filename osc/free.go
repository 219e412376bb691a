package osc

import (
	"context"
	"fmt"

	"github.com/weft/weft/internal/pt2pt"
	"github.com/weft/weft/internal/rma"
	"github.com/weft/weft/proc"
)

// Free ends the window. It is collective, and serves the other ranks until all have
// called it. On return every update is visible and the library never touches the
// memory again. Inside an epoch it gives [ErrSync], and can be tried again later.
//
// On a broken window it is local and legal in any epoch, and returns the cause.
// After [proc.Job.Close] it is local too. Unless it gives ErrSync, it releases
// everything.
func (w *Window[T]) Free(ctx context.Context) error {
	v := w.w
	v.engine.Lock()
	defer v.engine.Unlock()
	if v.freeing {
		return v.wrap("Free", v.ended)
	}
	err := v.wrap("Free", v.broken)
	if v.ended == nil {
		if err := v.quiet(); err != nil {
			return v.wrap("Free", err)
		}
		v.freeing, v.ended = true, errFreed
		err = v.meet(ctx, "Free")
	}
	v.release()
	return err
}

// release gives back all that the window holds, which may be only half made.
func (w *window) release() {
	w.freeing, w.freed, w.ended = true, true, errFreed
	if w.broken != nil {
		w.ended = fmt.Errorf("%w, and %w", w.broken, proc.ErrClosed)
	}
	w.shutGuards()
	w.region.Remove()
	if w.engine.Err() == nil { // or else the slot may have been unmapped
		w.hidePart()
	}
	w.table.RemoveClient((*client)(w))
	for _, t := range w.active {
		t.channel.Abort(w.ended)
	}
	w.engine.Notify(&w.changed)
	w.awaitAllCopies()
	w.unpin()
	for _, m := range w.memories {
		w.table.Pins.Forget(m.All)
		m.Close()
	}
	w.memories, w.region.Mem, w.whole, w.attached = nil, nil, nil, attachments{}
	w.postponed, w.loans = nil, pt2pt.Loans{}
	for rank := range w.targets {
		w.targets[rank].mem, w.targets[rank].word = nil, nil
	}
	if w.comm != nil {
		w.comm.FreeLocked()
	}
}

func (w *window) unpin() {
	w.table.Pins.Unpin(w.pin)
	w.pin = rma.Pin{}
	for _, a := range w.attached.byOffset {
		w.table.Pins.Unpin(a.pin)
		a.pin = rma.Pin{}
	}
}
