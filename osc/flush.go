package osc

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/weft/weft/internal/base/race"
)

// Flush returns when every operation that was issued on the target before the call
// is complete, there and here. The target must be locked, and stays so. If the
// context ends first, the operations go on and still own their buffers.
func (w *Window[T]) Flush(ctx context.Context, target int) error {
	if w.w.flushed(target) {
		return nil
	}
	return w.w.flushOne(ctx, "Flush", target, true)
}

// FlushLocal is [Window.Flush] that waits only until the operations' buffers are
// free and their results have come.
func (w *Window[T]) FlushLocal(ctx context.Context, target int) error {
	if w.w.flushed(target) {
		return nil
	}
	return w.w.flushOne(ctx, "FlushLocal", target, false)
}

// FlushAll is [Window.Flush] for every locked target.
func (w *Window[T]) FlushAll(ctx context.Context) error { return w.w.flushAll(ctx, "FlushAll", true) }

// FlushLocalAll is [Window.FlushLocal] for every locked target.
func (w *Window[T]) FlushLocalAll(ctx context.Context) error {
	return w.w.flushAll(ctx, "FlushLocalAll", false)
}

// flushed reports whether a flush of a target is legal and has nothing to do.
func (w *window) flushed(rank int) bool {
	race.Release()
	return uint(rank) < uint(len(w.targets)) && w.targets[rank].guard.allows(mayFlush)
}

func (w *window) flushOne(ctx context.Context, call string, rank int, remote bool) error {
	w.engine.Lock()
	span := w.beginFlush(rank)
	t, err := w.target(rank)
	switch {
	case t == nil:
	case w.access.kind < locks || !w.permits(rank, t):
		err = w.epochError()
	case t.channel == nil: // direct operations are complete when they return
	default:
		err = w.flush(ctx, []*target{t}, remote)
	}
	span.End()
	w.engine.Unlock()
	if err != nil {
		return w.wrapAt(call, rank, err)
	}
	return nil
}

func (w *window) flushAll(ctx context.Context, call string, remote bool) error {
	w.engine.Lock()
	defer w.engine.Unlock()
	defer w.beginFlush(allTargets).End()
	switch {
	case w.ended != nil:
		return w.wrap(call, w.ended)
	case w.access.is(lockAll):
		return w.wrap(call, w.flush(ctx, w.active, remote))
	case w.access.is(locks):
		// A lock that is still awaited has a request in its channel, which is no operation.
		locked := make([]*target, 0, 16)
		for _, rank := range w.access.group {
			if t := &w.targets[rank]; t.hold.stage != awaited {
				locked = append(locked, t)
			}
		}
		return w.wrap(call, w.flush(ctx, locked, remote))
	}
	return w.wrap(call, w.access.refuse())
}

// flush completes what has been issued on some targets, here or also there. It
// asks them all before it waits for any.
func (w *window) flush(ctx context.Context, targets []*target, remote bool) error {
	for _, t := range targets {
		if t.channel != nil && remote && w.flavor != dynamic {
			t.channel.ConfirmInline()
		}
	}
	w.table.AwaitInline()
	for _, t := range targets {
		t.cover(remote)
	}
	if err := w.drain(ctx, targets); err != nil {
		return err
	}
	return w.collect(targets)
}

// cover marks all that has been issued on t as due.
func (t *target) cover(remote bool) {
	if c := t.channel; c != nil && remote {
		t.flushTo = c.Confirm()
	} else if c != nil {
		t.flushTo = c.Issued()
	}
}

// drain waits for what is due on some targets.
func (w *window) drain(ctx context.Context, targets []*target) error {
	for _, t := range targets {
		for due := t.flushTo; t.channel != nil && !t.channel.Finished(due); {
			if err := w.engine.Wait(ctx, &w.changed); err != nil {
				return fmt.Errorf("waiting for rank %d: %w", w.comm.Group().Rank(t.peer.Rank), err)
			}
		}
	}
	return nil
}

// collect returns the first failure among the drained operations on some targets.
func (w *window) collect(targets []*target) (err error) {
	for _, t := range targets {
		if t.channel == nil {
			continue
		}
		if fault := t.channel.TakeFault(); err == nil {
			err = fault
		}
	}
	race.Release()
	if err == nil && w.ended == nil {
		return nil
	}
	return cmp.Or(w.broken, w.engine.Err(), w.explain(err))
}

// lingerTime is how long the end of an epoch outlives its context with no progress.
const lingerTime = time.Second

// completeEpoch is the drain and collect of a call that ends an epoch. Other ranks
// depend on that, so it carries on past the end of ctx for as long as anything
// moves, and breaks the window if it has to give up.
func (w *window) completeEpoch(ctx context.Context, targets []*target) error {
	err := w.drain(ctx, targets)
	if err != nil && !w.engine.Linger(&w.changed, lingerTime, func() (progress int64, done bool) {
		done = true
		for _, t := range targets {
			if c := t.channel; c != nil {
				progress, done = progress+c.Progress(), done && c.Finished(t.flushTo)
			}
		}
		return progress, done
	}) {
		w.fail(err)
		return err
	}
	return w.collect(targets)
}

// members returns the targets of an epoch's group, in room if they fit.
func (w *window) members(e *epoch, room []*target) []*target {
	for _, rank := range e.group {
		room = append(room, &w.targets[rank])
	}
	return room
}
