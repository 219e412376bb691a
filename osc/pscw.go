package osc

import (
	"context"
	"fmt"

	"github.com/weft/weft/internal/rma"
	"github.com/weft/weft/internal/transport"
)

// Post exposes the caller's part to the given origins, until [Window.Wait]. It never
// waits. A group may be in any order, and [proc.Null] in it is skipped.
func (w *Window[T]) Post(origins []int, asserts ...Assert) error {
	w.w.engine.Lock()
	defer w.w.engine.Unlock()
	defer w.w.beginCall().End()
	return w.w.wrap("Post", w.w.post(origins, asserts))
}

func (w *window) post(origins []int, asserts []Assert) error {
	all, err := combine(asserts, NoStore|NoPut|NoCheck)
	switch {
	case w.ended != nil:
		return w.ended
	case err != nil:
		return err
	case !w.exposure.idle():
		return w.exposure.refuse()
	case w.access.kind <= fenceUsed && !w.access.idle():
		return w.access.refuse()
	}
	if err := w.open(&w.exposure, post, origins); err != nil {
		return err
	}
	if w.access.kind == fenceIdle {
		w.access.reset()
	}
	if all&NoCheck == 0 {
		for _, rank := range w.exposure.group {
			rma.SendControl(w.targets[rank].peer, w.targets[rank].key, codePost, 0, 0)
		}
	}
	return nil
}

// Start begins an epoch of access to the given targets, and returns when each has
// made its matching [Window.Post]. A rank in its own group must post first. If the
// context ends first, no epoch is open and no Post is used up.
func (w *Window[T]) Start(ctx context.Context, targets []int, asserts ...Assert) error {
	w.w.engine.Lock()
	defer w.w.engine.Unlock()
	defer w.w.beginCall().End()
	return w.w.wrap("Start", w.w.start(ctx, targets, asserts))
}

func (w *window) start(ctx context.Context, targets []int, asserts []Assert) error {
	all, err := combine(asserts, NoCheck)
	e := &w.access
	switch {
	case w.ended != nil:
		return w.ended
	case err != nil:
		return err
	case !e.idle():
		return e.refuse()
	}
	if err := w.open(e, start, targets); err != nil || all&NoCheck != 0 {
		return err
	}
	e.changing = true
	for err == nil && !w.heardAll(e, postsOf) {
		err = w.awaitNotice(ctx, e)
	}
	if err != nil {
		e.reset()
		return err
	}
	w.consume(e, postsOf)
	e.changing = false
	return nil
}

// Notices are counted for each sender, so one that comes early, or from outside the
// group, waits for its own epoch and never stands in for another rank's.

func postsOf(t *target) *int     { return &t.posts }
func completesOf(t *target) *int { return &t.completes }

func (w *window) heardAll(e *epoch, notices func(*target) *int) bool {
	for e.heard < len(e.group) && *notices(&w.targets[e.group[e.heard]]) > 0 {
		e.heard++
	}
	return e.heard == len(e.group)
}

func (w *window) consume(e *epoch, notices func(*target) *int) {
	for _, rank := range e.group {
		*notices(&w.targets[rank])--
	}
}

// awaitNotice waits for the first rank of the group that has not been heard from.
func (w *window) awaitNotice(ctx context.Context, e *epoch) error {
	rank := e.group[e.heard]
	peer := w.targets[rank].peer
	if err := w.lost(peer); err != nil {
		return err
	}
	peer.Watch()
	if err := w.engine.Wait(ctx, &w.changed); err != nil {
		return fmt.Errorf("waiting for rank %d: %w", rank, err)
	}
	return w.ended
}

// Complete ends the epoch that [Window.Start] began. It returns when the caller's
// buffers are free, whether or not the targets have called Wait. It outlasts its
// context while data moves; if it has to give up, the window is broken.
func (w *Window[T]) Complete(ctx context.Context) error {
	w.w.engine.Lock()
	defer w.w.engine.Unlock()
	defer w.w.beginFlush(allTargets).End()
	return w.w.wrap("Complete", w.w.complete(ctx))
}

func (w *window) complete(ctx context.Context) error {
	e := &w.access
	switch {
	case w.ended != nil:
		return w.ended
	case !e.is(start):
		return e.refuse()
	}
	e.changing = true
	w.shutGuards()
	targets := w.members(e, make([]*target, 0, 16))
	defer e.reset()
	for _, t := range targets {
		w.awaitCopies(t)
		if w.ended != nil {
			return w.ended
		}
		// Only a confirmation brings a dynamic window's errors, or reopens the direct path.
		t.cover(w.flavor == dynamic || t.word != nil)
		t.mayLag = w.flavor != dynamic && t.word == nil
		w.notify(t, codeComplete, 0, false, 0)
	}
	return w.completeEpoch(ctx, targets)
}

// notify sends a notice that follows the caller's operations on a target, and is
// due with them.
func (w *window) notify(t *target, code uint16, word int64, confirm bool, flags transport.SendFlags) {
	o := w.table.NewOp()
	o.Key, o.Confirm, o.SendFlags = t.key, confirm, flags
	o.Control(code, word, nil)
	w.channelTo(t).Issue(o)
	t.cover(false)
}

// Wait ends the epoch that [Window.Post] began. It returns when every origin has
// called Complete and its operations have been applied. If the context ends first,
// the epoch stays open.
func (w *Window[T]) Wait(ctx context.Context) error {
	v := w.w
	v.engine.Lock()
	defer v.engine.Unlock()
	defer v.beginCall().End()
	for {
		if done, err := v.test(); done || err != nil {
			return v.wrap("Wait", err)
		}
		v.awaitingOrigins++
		err := v.awaitNotice(ctx, &v.exposure)
		v.awaitingOrigins--
		if err != nil {
			return v.wrap("Wait", err)
		}
	}
}

// Test is [Window.Wait] without waiting. It reports whether it ended the epoch.
func (w *Window[T]) Test() (bool, error) {
	v := w.w
	v.engine.Lock()
	defer v.engine.Unlock()
	defer v.beginCall().End()
	v.engine.Poll()
	done, err := v.test()
	return done, v.wrap("Test", err)
}

func (w *window) test() (bool, error) {
	e := &w.exposure
	switch {
	case w.ended != nil:
		return false, w.ended
	case !e.is(post):
		return false, fmt.Errorf("%w: no Post epoch is open", ErrSync)
	case w.heardAll(e, completesOf):
		w.consume(e, completesOf)
		e.reset()
		return true, nil
	}
	// The epoch can never close if an origin has left without its Complete.
	err := w.lost(w.targets[e.group[e.heard]].peer)
	if err != nil {
		w.fail(err)
	}
	return false, err
}
