package osc

import (
	"unsafe"

	"github.com/weft/weft/internal/elem"
	"github.com/weft/weft/proc"
)

// Put writes src to the target's part, from element disp on. Like Get and the
// accumulating calls, it completes at the next flush or the end of the epoch, and
// owns its buffer until then.
func (w *Window[T]) Put(target, disp int, src []T) error {
	buf, offset := w.buffer(src), offsetOf(disp, sizeOf[T]())
	if t := w.w.reach(target, offset, len(buf.Mem)); t != nil && t.guard.enter(mayCopy) {
		copy(t.mem[offset:], buf.Mem)
		t.guard.leave()
		return nil
	}
	return w.w.do(&operation{call: "Put", verb: put, rank: target, disp: disp, data: buf})
}

// Get reads into dst from the target's part, from element disp on.
func (w *Window[T]) Get(target, disp int, dst []T) error {
	buf, offset := w.buffer(dst), offsetOf(disp, sizeOf[T]())
	if t := w.w.reach(target, offset, len(buf.Mem)); t != nil && t.guard.enter(mayCopy) {
		copy(buf.Mem, t.mem[offset:])
		t.guard.leave()
		return nil
	}
	return w.w.do(&operation{call: "Get", verb: get, rank: target, disp: disp, result: buf})
}

// Accumulate combines src into the target's part, from element disp on. Each
// element is updated atomically, though the whole is not. The operator is a
// predefined one that suits T, or [proc.Replace].
func (w *Window[T]) Accumulate(target, disp int, src []T, op proc.Op) error {
	if op == proc.Sum && w.w.sumAtOnce(target, disp, w.buffer(src)) {
		return nil
	}
	return w.w.do(&operation{call: "Accumulate", verb: accumulate, rank: target, disp: disp, data: w.buffer(src), op: op})
}

// GetAccumulate is [Window.Accumulate] that also puts the earlier elements in
// result. With [proc.NoOp] it is an atomic read, and src is ignored.
func (w *Window[T]) GetAccumulate(target, disp int, src, result []T, op proc.Op) error {
	return w.w.do(&operation{call: "GetAccumulate", verb: fetch, rank: target, disp: disp, data: w.buffer(src), result: w.buffer(result), op: op})
}

// Rput is [Window.Put] with a request, which completes with no flush once src may
// be reused, and brings any error. Like the other request forms, it needs a lock.
func (w *Window[T]) Rput(target, disp int, src []T) *proc.Request {
	return w.w.request(&operation{call: "Rput", verb: put, rank: target, disp: disp, data: w.buffer(src)})
}

// Rget is [Window.Get] with a request, which completes once the data is in dst.
func (w *Window[T]) Rget(target, disp int, dst []T) *proc.Request {
	return w.w.request(&operation{call: "Rget", verb: get, rank: target, disp: disp, result: w.buffer(dst)})
}

// Raccumulate is [Window.Accumulate] with a request, which completes once src may be reused.
func (w *Window[T]) Raccumulate(target, disp int, src []T, op proc.Op) *proc.Request {
	return w.w.request(&operation{call: "Raccumulate", verb: accumulate, rank: target, disp: disp, data: w.buffer(src), op: op})
}

// RgetAccumulate is [Window.GetAccumulate] with a request, which completes once the
// earlier elements are in result.
func (w *Window[T]) RgetAccumulate(target, disp int, src, result []T, op proc.Op) *proc.Request {
	return w.w.request(&operation{call: "RgetAccumulate", verb: fetch, rank: target, disp: disp, data: w.buffer(src), result: w.buffer(result), op: op})
}

// PutLayout is [Window.Put] with a layout at each end: element k of those that from
// picks in src goes to element k of those that to picks, counting from disp. A nil
// layout picks consecutive elements. The target need not know its layout.
func (w *Window[T]) PutLayout(target, disp int, to *proc.Layout, src []T, from *proc.Layout) error {
	o := operation{call: "PutLayout", verb: put, rank: target, disp: disp, layout: (*elem.Layout)(to)}
	o.data, o.err = elem.Scatter(src, (*elem.Layout)(from), false)
	return w.w.do(&o)
}

// GetLayout is [Window.Get] with a layout at each end. See [Window.PutLayout].
func (w *Window[T]) GetLayout(target, disp int, from *proc.Layout, dst []T, to *proc.Layout) error {
	o := operation{call: "GetLayout", verb: get, rank: target, disp: disp, layout: (*elem.Layout)(from)}
	o.result, o.err = elem.Scatter(dst, (*elem.Layout)(to), true)
	return w.w.do(&o)
}

// AccumulateLayout is [Window.Accumulate] with a layout at each end. See [Window.PutLayout].
func (w *Window[T]) AccumulateLayout(target, disp int, to *proc.Layout, src []T, from *proc.Layout, op proc.Op) error {
	o := operation{call: "AccumulateLayout", verb: accumulate, rank: target, disp: disp, layout: (*elem.Layout)(to), op: op}
	o.data, o.err = elem.Scatter(src, (*elem.Layout)(from), false)
	return w.w.do(&o)
}

func (w *Window[T]) buffer(s []T) elem.Buffer { return elem.Buffer{Mem: elem.AsBytes(s), Type: w.elem} }

// sizeOf is a constant in the compiled code, unlike the size in a window's type.
func sizeOf[T any]() int {
	var zero T
	return int(unsafe.Sizeof(zero))
}
