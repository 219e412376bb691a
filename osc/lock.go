package osc

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/weft/weft/internal/base/race"
	"github.com/weft/weft/internal/rma"
	"github.com/weft/weft/internal/transport"
)

// LockKind says whom a lock keeps out.
type LockKind uint8

const (
	// Shared locks on one target are held together.
	Shared LockKind = iota + 1
	// Exclusive locks are held alone.
	Exclusive
)

// hold is the caller's lock on one target.
type hold struct {
	stage holdStage
	kind  LockKind // zero if NoCheck took nothing
}

type holdStage uint8

const (
	unlocked holdStage = iota
	awaited
	held
	releasing
)

// Lock begins an epoch of access to one target, and returns when the lock has been
// granted. Locks are granted in the order asked for, so a writer is not starved.
// The caller may hold locks on several targets. If the context ends first, it
// holds nothing more than before.
func (w *Window[T]) Lock(ctx context.Context, kind LockKind, target int, asserts ...Assert) error {
	w.w.engine.Lock()
	defer w.w.engine.Unlock()
	defer w.w.beginCall().End()
	return w.w.wrapAt("Lock", target, w.w.lock(ctx, kind, target, asserts))
}

func (w *window) lock(ctx context.Context, kind LockKind, rank int, asserts []Assert) error {
	t, err := w.target(rank)
	if err != nil {
		return err
	}
	all, err := combine(asserts, NoCheck)
	e := &w.access
	switch {
	case err != nil:
		return err
	case kind != Shared && kind != Exclusive:
		return fmt.Errorf("%w: the kind of lock is %d, and neither Shared nor Exclusive", ErrAssert, kind)
	case t == nil:
		return nil
	case !e.idle() && !e.is(locks):
		return e.refuse()
	case t.hold.stage != unlocked:
		return fmt.Errorf("%w: a lock on that rank is held or awaited already", ErrSync)
	}
	at, _ := slices.BinarySearch(e.group, rank)
	e.kind, e.group = locks, slices.Insert(e.group, at, rank)
	if err = w.acquire(ctx, t, kind, all); err != nil {
		w.forget(rank)
	}
	return err
}

// forget takes a target out of a lock epoch, which ends with its last.
func (w *window) forget(rank int) {
	e := &w.access
	w.targets[rank].hold = hold{}
	at, _ := slices.BinarySearch(e.group, rank)
	e.group = slices.Delete(e.group, at, at+1)
	if len(e.group) == 0 {
		e.reset()
	}
}

// acquire takes a target's lock: with one instruction if its word is in reach and
// nobody is in the way, and otherwise by joining the queue at the target.
func (w *window) acquire(ctx context.Context, t *target, kind LockKind, asserts Assert) error {
	if err := t.peer.Err(); err != nil {
		return err
	}
	if w.isSelf(t) {
		w.serve()
		if w.ended != nil {
			return w.ended
		}
	}
	switch {
	case asserts&NoCheck != 0:
		kind = 0
		if err := w.catchUp(ctx, t); err != nil {
			return err
		}
	case t.word != nil && t.word.take(kind, false):
	default:
		t.hold.stage = awaited
		if err := w.queueFor(ctx, t, kind); err != nil {
			t.hold = hold{}
			return err
		}
	}
	race.Acquire()
	t.hold = hold{held, kind}
	return nil
}

// catchUp stands in for the grant that NoCheck spares. The target may have postponed an update
// of an epoch that Complete has ended, and a Put or a Get would overtake that.
func (w *window) catchUp(ctx context.Context, t *target) error {
	if !t.mayLag {
		return nil
	}
	t.hold.stage = awaited
	t.cover(true)
	err := w.drain(ctx, []*target{t})
	t.hold, t.mayLag = hold{}, err != nil
	return cmp.Or(w.ended, err)
}

func (w *window) queueFor(ctx context.Context, t *target, kind LockKind) error {
	o := w.table.NewOp()
	o.Key, o.Confirm, o.SendFlags = t.key, true, transport.Urgent
	o.Control(codeLock, int64(kind), nil)
	o.Hold()
	defer o.Release()
	w.channelTo(t).Issue(o)
	err := o.Await(ctx)
	if w.ended != nil {
		return w.ended
	}
	if err != nil && !o.CutOff() && t.peer.Err() == nil {
		w.notify(t, codeAbandon, int64(kind), false, transport.Urgent)
	}
	return w.explain(err)
}

// LockAll begins an epoch of access to every rank, with a shared lock on each. It
// takes them in rank order, so it cannot deadlock with itself. If the context ends
// first, it holds nothing.
func (w *Window[T]) LockAll(ctx context.Context, asserts ...Assert) error {
	w.w.engine.Lock()
	defer w.w.engine.Unlock()
	defer w.w.beginCall().End()
	return w.w.wrap("LockAll", w.w.lockAll(ctx, asserts))
}

func (w *window) lockAll(ctx context.Context, asserts []Assert) error {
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
	e.kind, e.changing = lockAll, true
	for rank := range w.targets {
		if err := w.acquire(ctx, &w.targets[rank], Shared, all); err != nil {
			for _, t := range w.members(e, nil) {
				w.announceUnlock(t)
				w.finishUnlock(t)
			}
			e.reset()
			return fmt.Errorf("on rank %d: %w", rank, err)
		}
		e.group = append(e.group, rank)
	}
	e.changing = false
	return nil
}

// Unlock completes the caller's operations on the target, there and here, and gives
// up its lock. It outlasts its context while data moves; if it has to give up, the
// window is broken.
func (w *Window[T]) Unlock(ctx context.Context, target int) error {
	w.w.engine.Lock()
	defer w.w.engine.Unlock()
	defer w.w.beginFlush(target).End()
	return w.w.wrapAt("Unlock", target, w.w.unlock(ctx, target))
}

func (w *window) unlock(ctx context.Context, rank int) error {
	t, err := w.target(rank)
	if t == nil {
		return err
	}
	if !w.access.is(locks) || t.hold.stage != held {
		return w.epochError()
	}
	w.announceUnlock(t)
	err = w.completeEpoch(ctx, []*target{t})
	w.finishUnlock(t)
	w.forget(rank)
	return err
}

// UnlockAll is [Window.Unlock] for the epoch that LockAll began.
func (w *Window[T]) UnlockAll(ctx context.Context) error {
	w.w.engine.Lock()
	defer w.w.engine.Unlock()
	defer w.w.beginFlush(allTargets).End()
	return w.w.wrap("UnlockAll", w.w.unlockAll(ctx))
}

func (w *window) unlockAll(ctx context.Context) error {
	switch {
	case w.ended != nil:
		return w.ended
	case !w.access.is(lockAll):
		return w.access.refuse()
	}
	w.access.changing = true
	for rank := range w.targets {
		w.announceUnlock(&w.targets[rank])
	}
	err := w.completeEpoch(ctx, w.active)
	for rank := range w.targets {
		w.finishUnlock(&w.targets[rank])
	}
	w.access.reset()
	return err
}

// announceUnlock makes the caller's operations on a target due. If the lock's word
// is out of reach, the target is told to release it after the last of them. Its
// answer is awaited only if there is something for it to confirm.
func (w *window) announceUnlock(t *target) {
	t.hold.stage = releasing
	t.guard.shut()
	w.awaitCopies(t)
	if t.word != nil || t.hold.kind == 0 || t.peer.Err() != nil || w.ended != nil {
		t.cover(true)
		return
	}
	t.cover(w.flavor == dynamic) // only a confirmation brings its errors
	w.notify(t, codeUnlock, int64(t.hold.kind), !t.channel.Idle(), transport.Urgent)
}

// finishUnlock releases a word that is in reach. The lock of a broken window is
// never passed on, since what it guards may be half written.
func (w *window) finishUnlock(t *target) {
	if t.word != nil && t.hold.kind != 0 && w.ended == nil {
		race.Release()
		if _, queued := t.word.release(t.hold.kind); queued {
			rma.SendControl(t.peer, t.key, codeReleased, 0, transport.Urgent)
		}
	}
	t.hold = hold{}
}
