package osc_test

import (
	"errors"
	"reflect"
	"slices"

	"github.com/weft/weft/osc"
	"github.com/weft/weft/proc"
)

// An epochStyle is a way to open an epoch in which every rank may access every rank.
type epochStyle int

const (
	byFence epochStyle = iota
	byStart
	byLocks
	byLockAll
)

var epochStyles = []epochStyle{byFence, byStart, byLocks, byLockAll}

func (s epochStyle) passive() bool { return s >= byLocks }

// during runs fn inside an epoch. It is collective, and orders every rank's
// operations against plain use of the window before and after.
func (w *window[T]) during(style epochStyle, fn func()) {
	r, everyone := w.r, sequence(0, len(w.bases))
	switch style {
	case byFence:
		w.fence(osc.NoPrecede)
		fn()
		w.fence(osc.NoSucceed)
	case byStart:
		r.Must(w.Post(everyone))
		r.Must(w.Start(r.Ctx, everyone))
		fn()
		r.Must(w.Complete(r.Ctx))
		r.Must(w.Wait(r.Ctx))
	case byLocks:
		r.barrier()
		for _, target := range everyone {
			r.Must(w.Lock(r.Ctx, osc.Shared, target))
		}
		fn()
		for _, target := range everyone {
			r.Must(w.Unlock(r.Ctx, target))
		}
		r.barrier()
	case byLockAll:
		r.barrier()
		r.Must(w.LockAll(r.Ctx))
		fn()
		r.Must(w.UnlockAll(r.Ctx))
		r.barrier()
	}
}

// sequence returns n consecutive numbers.
func sequence(first, n int) []int {
	s := make([]int, n)
	for i := range s {
		s[i] = first + i
	}
	return s
}

func repeated[T any](v T, n int) []T { return slices.Repeat([]T{v}, n) }

// streamedCount returns a number of elements that is too many to travel in one frame.
func streamedCount[T any](r *rank) int {
	bytes := 80 << 10
	if r.Config.Shrunk {
		bytes = 10 << 10
	}
	return bytes/int(reflect.TypeFor[T]().Size()) + 3
}

func errorOf[T any](_ T, err error) error { return err }

func (r *rank) outcome(q *proc.Request) error { return errorOf(q.Wait(r.Ctx)) }

func (r *rank) layout(l *proc.Layout, err error) *proc.Layout {
	r.Must(err)
	return l
}

// tell and hear order two ranks by an empty message.
func (r *rank) tell(to int)   { r.Must(proc.Send[byte](r.Ctx, r.World, to, 0, nil)) }
func (r *rank) hear(from int) { r.Must(errorOf(proc.Recv[byte](r.Ctx, r.World, from, 0, nil))) }

// An access is one operation, which reports its error however that is delivered.
type access[T any] struct {
	name  string
	issue func(w *window[T], target, disp int, buf []T) error
}

// sliceAccesses returns the operations on a slice that every epoch allows.
func sliceAccesses[T any]() []access[T] {
	return []access[T]{
		{"Put", func(w *window[T], t, d int, b []T) error { return w.Put(t, d, b) }},
		{"Get", func(w *window[T], t, d int, b []T) error { return w.Get(t, d, b) }},
		{"Accumulate", func(w *window[T], t, d int, b []T) error { return w.Accumulate(t, d, b, proc.Sum) }},
		{"GetAccumulate", func(w *window[T], t, d int, b []T) error {
			return w.GetAccumulate(t, d, b, slices.Clone(b), proc.Sum)
		}},
		{"PutLayout", func(w *window[T], t, d int, b []T) error { return w.PutLayout(t, d, w.backwards(len(b)), b, nil) }},
		{"GetLayout", func(w *window[T], t, d int, b []T) error { return w.GetLayout(t, d, w.backwards(len(b)), b, nil) }},
		{"AccumulateLayout", func(w *window[T], t, d int, b []T) error {
			return w.AccumulateLayout(t, d, w.backwards(len(b)), b, nil, proc.Sum)
		}},
	}
}

// backwards returns a layout of n elements that picks the second half first.
func (w *window[T]) backwards(n int) *proc.Layout {
	return w.r.layout(proc.Indexed([]int{n / 2, 0}, []int{n - n/2, n / 2}))
}

// requestAccesses returns the operations that give a request, and waits for it.
func requestAccesses[T any]() []access[T] {
	return []access[T]{
		{"Rput", func(w *window[T], t, d int, b []T) error { return w.r.outcome(w.Rput(t, d, b)) }},
		{"Rget", func(w *window[T], t, d int, b []T) error { return w.r.outcome(w.Rget(t, d, b)) }},
		{"Raccumulate", func(w *window[T], t, d int, b []T) error { return w.r.outcome(w.Raccumulate(t, d, b, proc.Sum)) }},
		{"RgetAccumulate", func(w *window[T], t, d int, b []T) error {
			return w.r.outcome(w.RgetAccumulate(t, d, b, slices.Clone(b), proc.Sum))
		}},
	}
}

// elementAccesses returns the operations on one element, which take the buffer's first.
func elementAccesses[T any]() []access[T] {
	return []access[T]{
		{"FetchAndOp", func(w *window[T], t, d int, b []T) error { return errorOf(w.FetchAndOp(w.r.Ctx, t, d, b[0], proc.Sum)) }},
		{"CompareAndSwap", func(w *window[T], t, d int, b []T) error {
			var zero T
			return errorOf(w.CompareAndSwap(w.r.Ctx, t, d, zero, b[0]))
		}},
	}
}

func everyAccess[T any]() []access[T] {
	return slices.Concat(sliceAccesses[T](), requestAccesses[T](), elementAccesses[T]())
}

// gives fails the test unless the named call's error matches want, which may be nil.
func (r *rank) gives(call string, err, want error) {
	if !errors.Is(err, want) {
		r.Fatalf("%s gave %v, want %v", call, err, want)
	}
}
