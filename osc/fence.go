package osc

import (
	"context"
	"errors"

	"github.com/weft/weft/internal/collective"
)

// Fence ends one epoch and, without [NoSucceed], begins another in which the caller
// may access every rank. It is collective. It returns when all ranks have called it
// and every earlier operation, by any rank, is complete.
//
// If it ends because of its context or a lost rank, the window is broken.
func (w *Window[T]) Fence(ctx context.Context, asserts ...Assert) error {
	v := w.w
	v.engine.Lock()
	defer v.engine.Unlock()
	all, err := v.checkFence(asserts)
	if err != nil {
		return v.wrap("Fence", err)
	}
	v.access.changing = true
	v.shutGuards()
	v.awaitAllCopies()
	err = v.meet(ctx, "Fence")
	v.access.reset()
	if all&NoSucceed == 0 {
		v.access.kind = fenceIdle
	}
	return err
}

func (w *window) checkFence(asserts []Assert) (Assert, error) {
	all, err := combine(asserts, NoStore|NoPut|NoPrecede|NoSucceed)
	switch {
	case w.ended != nil:
		return 0, w.ended
	case err != nil:
		return 0, err
	case !w.exposure.idle():
		return 0, w.exposure.refuse()
	case !w.access.idle() && (!w.access.is(fenceUsed) || all&NoPrecede != 0):
		return 0, w.access.refuse()
	}
	return all, nil
}

// meet completes the caller's operations, and waits until every rank has. Any
// failure but that of an operation's range breaks the window.
func (w *window) meet(ctx context.Context, call string) error {
	span := w.beginFlush(allTargets)
	faulted := w.flush(ctx, w.active, true)
	span.End()
	err := w.wrap(call, faulted)
	if faulted == nil || errors.Is(faulted, ErrRange) {
		w.engine.Unlock()
		met := collective.RunBarrier(ctx, w.comm, call)
		w.engine.Lock()
		if met == nil {
			return err
		}
		err = met
	}
	w.fail(err)
	return err
}
