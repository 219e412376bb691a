package osc_test

import (
	"errors"
	"fmt"
	"math"
	"testing"

	"github.com/weft/weft/osc"
	"github.com/weft/weft/proc"
)

func TestLayoutsPickElementsInOrderAndLeaveGapsAlone(t *testing.T) {
	eachWindow(t, 2, func(r *rank) {
		// Each picks four elements, and the last ends exactly where the window does.
		shapes := []struct {
			layout *proc.Layout
			picks  []int
		}{
			{nil, []int{0, 1, 2, 3}},
			{r.layout(proc.Strided(2, 2, 9)), []int{0, 1, 9, 10}},
			{r.layout(proc.Indexed([]int{8, 1000, 5, 0}, []int{2, 0, 1, 1})), []int{8, 9, 5, 0}},
			{r.layout(proc.Indexed([]int{3}, []int{4})), []int{3, 4, 5, 6}},
			{r.layout(proc.Subarray([]int{100, 4}, []int{2, 2}, []int{1, 2})), []int{6, 7, 10, 11}},
		}
		const n = 12
		w, target := newWindow[int](r, 1+n), r.right()
		for _, there := range shapes {
			for _, here := range shapes {
				clear(w.mem)
				src, got, want, wantGot := sequence(1, n), make([]int, n), make([]int, 1+n), make([]int, n)
				for k, i := range here.picks {
					want[1+there.picks[k]], wantGot[i] = src[i]*src[i], src[i]*src[i]
				}
				w.during(byLockAll, func() {
					r.Must(w.PutLayout(target, w.at(target, 1), there.layout, fitted(src, here.layout), here.layout))
					r.Must(w.Flush(r.Ctx, target))
					r.Must(w.AccumulateLayout(target, w.at(target, 1), there.layout, fitted(src, here.layout), here.layout, proc.Prod))
					r.Must(w.Flush(r.Ctx, target))
					r.Must(w.GetLayout(target, w.at(target, 1), there.layout, fitted(got, here.layout), here.layout))
				})
				equal(r, fmt.Sprint("the window, from ", here.picks, " to ", there.picks), w.mem, want)
				equal(r, fmt.Sprint("the result, from ", there.picks, " to ", here.picks), got, wantGot)
			}
		}
		w.free()
	})
}

// fitted cuts a buffer to four elements unless a layout picks them.
func fitted(buf []int, l *proc.Layout) []int {
	if l == nil {
		return buf[:4]
	}
	return buf
}

func TestLayoutThatDoesNotFitIsRefused(t *testing.T) {
	eachWindow(t, 2, func(r *rank) {
		w, target := newWindow[int](r, 8), r.right()
		at, buf := w.at(target, 0), repeated(1, 4)
		three, sparse := r.layout(proc.Strided(3, 1, 1)), r.layout(proc.Strided(4, 1, 2))
		twice := r.layout(proc.Indexed([]int{0, 1}, []int{2, 2}))
		distant := r.layout(proc.Indexed([]int{0, math.MaxInt - 3}, []int{2, 2}))
		w.during(byLockAll, func() {
			for _, a := range []struct {
				name string
				call func(disp int, there, here *proc.Layout) error
			}{
				{"PutLayout", func(d int, there, here *proc.Layout) error { return w.PutLayout(target, d, there, buf, here) }},
				{"GetLayout", func(d int, there, here *proc.Layout) error { return w.GetLayout(target, d, there, buf, here) }},
				{"AccumulateLayout", func(d int, there, here *proc.Layout) error {
					return w.AccumulateLayout(target, d, there, buf, here, proc.Sum)
				}},
			} {
				r.gives(a.name+" of unequal totals", a.call(at, three, nil), proc.ErrCount)
				r.gives(a.name+" of unequal totals", a.call(at, sparse, three), proc.ErrCount)
				r.gives(a.name+" beyond its slice", a.call(at, nil, sparse), proc.ErrCount)
				for disp, there := range map[int]*proc.Layout{at + 2: sparse, at - 1: sparse, math.MaxInt: sparse, at: distant} {
					r.gives(a.name+" beyond the window", errors.Join(a.call(disp, there, nil), w.Flush(r.Ctx, target)), osc.ErrRange)
				}
			}
			r.Fails(w.PutLayout(target, at, twice, buf, nil), proc.ErrCount)
			r.Fails(w.AccumulateLayout(target, at, twice, buf, nil, proc.Sum), proc.ErrCount)
			r.Fails(w.GetLayout(target, at, nil, buf, twice), proc.ErrCount)
		})
		equal(r, "the window", w.mem, make([]int, 8))
		equal(r, "the buffer", buf, repeated(1, 4))

		// Reading an element twice is legal at either end.
		w.during(byFence, func() { r.Must(w.PutLayout(target, at, nil, []int{5, 6, 7}, twice)) })
		w.during(byFence, func() { r.Must(w.GetLayout(target, at, twice, buf, nil)) })
		equal(r, "the window", w.mem[:4], []int{5, 6, 6, 7})
		equal(r, "the buffer", buf, []int{5, 6, 6, 6})
		w.free()
	})
}

func TestTargetLayoutMayBeLargerThanAFrameAndKeepsNoSlice(t *testing.T) {
	eachWindowAndProcesses(t, 2, func(r *rank) {
		n := streamedCount[int64](r)
		offsets, lengths, want := make([]int, n), repeated(1, n), make([]int, 2*n)
		for k := range n {
			offsets[k] = 2 * (n - 1 - k)
			want[offsets[k]] = 2 * (k + 1)
		}
		there := r.layout(proc.Indexed(offsets, lengths))
		clear(offsets)
		clear(lengths)
		w, target, src, got := newWindow[int](r, 2*n), r.right(), sequence(1, n), make([]int, n)
		w.during(byFence, func() { r.Must(w.PutLayout(target, w.at(target, 0), there, src, nil)) })
		w.during(byStart, func() { r.Must(w.GetLayout(target, w.at(target, 0), there, got, nil)) })
		w.during(byLocks, func() { r.Must(w.AccumulateLayout(target, w.at(target, 0), there, got, nil, proc.Sum)) })
		equal(r, "the window", w.mem, want)
		w.free()
	})
}
