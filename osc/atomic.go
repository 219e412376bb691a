package osc

import (
	"context"
	"fmt"
	"unsafe"

	"github.com/weft/weft/internal/base/race"
	"github.com/weft/weft/internal/elem"
	"github.com/weft/weft/internal/rma"
	"github.com/weft/weft/internal/transport"
	"github.com/weft/weft/proc"
)

// FetchAndOp combines v into the target's element disp, atomically, and returns the
// element's earlier value. It works in every kind of epoch, and needs no flush. If
// the context ends first, the update takes place once or not at all.
func (w *Window[T]) FetchAndOp(ctx context.Context, target, disp int, v T, op proc.Op) (T, error) {
	if predefined, _ := op.(elem.Op); sizeOf[T]() == 8 && (predefined == elem.Sum || predefined == elem.NoOp) {
		// The cast views an element whose type the compiler knows only as T.
		if w.w.fetchAtOnce(target, disp, w.elem, (*uint64)(unsafe.Pointer(&v)), predefined == elem.Sum) {
			return v, nil
		}
	}
	values := [1]T{v}
	code, err := codeOf(op, w.elem, true)
	if err = w.w.atomic(ctx, target, disp, code, err, elem.AsBytes(values[:]), w.elem.Size); err != nil {
		var zero T
		return zero, w.w.wrapAt("FetchAndOp", target, err)
	}
	return values[0], nil
}

// CompareAndSwap stores new in the target's element disp if that holds old, and
// returns the element's earlier value. T is an integer type or bool. See
// [Window.FetchAndOp].
func (w *Window[T]) CompareAndSwap(ctx context.Context, target, disp int, old, new T) (T, error) {
	values := [2]T{new, old}
	var err error
	if !w.elem.Class.Exact() {
		err = fmt.Errorf("%w: %s is neither an integer nor bool", proc.ErrType, w.elem.Name)
	}
	if err = w.w.atomic(ctx, target, disp, rma.SwapCode(w.elem.Class), err, elem.AsBytes(values[:]), w.elem.Size); err != nil {
		var zero T
		return zero, w.w.wrapAt("CompareAndSwap", target, err)
	}
	return values[0], nil
}

// atomic updates one element of the given size, unless the code is invalid. Values
// holds the operand, and gets the earlier element at its start.
func (w *window) atomic(ctx context.Context, rank, disp int, code rma.Code, invalid error, values []byte, size int) error {
	w.engine.Lock()
	span := w.beginCall()
	if w.served && rank == w.comm.Rank() {
		w.serve()
	}
	offset := offsetOf(disp, size)
	t, err := w.target(rank)
	switch {
	case err != nil:
	case invalid != nil:
		err = invalid
	case t == nil:
		clear(values)
	case !w.permits(rank, t):
		err = w.epochError()
	case w.flavor != dynamic && offset > t.bytes-int64(size):
		err = w.checkRange(t, offset, int64(size), size)
	case t.peer.Err() != nil:
		err = t.peer.Err()
	case t.mem != nil && w.atomicHere(t, t.mem[offset:][:size], code, values):
		w.access.use()
		w.openGuard(t)
	default:
		w.access.use()
		err = w.atomicThere(ctx, t, offset, code, values)
	}
	w.endAccess(span, rank, size, size, err)
	w.engine.Unlock()
	return err
}

// atomicHere does nothing, and reports false, if the update must travel.
func (w *window) atomicHere(t *target, element []byte, code rma.Code, values []byte) bool {
	if !w.updatesDirectly(t, code, element) {
		return false
	}
	shared := w.contested(t) && code.ByProcessor(element)
	if shared && !t.updates.Share() {
		return false
	}
	race.Release()
	w.table.Updater.Exchange(code, element, values, shared)
	race.Acquire()
	if shared {
		t.updates.Unshare()
	}
	return true
}

func (w *window) atomicThere(ctx context.Context, t *target, offset int64, code rma.Code, values []byte) error {
	o := w.table.NewFetch(code, values)
	o.Key, o.Offset, o.SendFlags = t.key, offset, transport.Urgent
	o.Hold()
	w.channelTo(t).Issue(o)
	err := o.Await(ctx)
	copy(values, o.Fetched())
	o.Release()
	return w.explain(err)
}
