package elem

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"sync/atomic"

	"github.com/weft/weft/internal/base/errs"
)

// Layout picks elements of a slice, in an order. It holds them as runs, which are
// never empty and never begin where the one before ends. What it picks never
// changes, and the zero Layout picks nothing.
//
// A regular layout computes its runs, so its size does not depend on their
// number. Any other lists them.
type Layout struct {
	count   int
	lo, hi  int
	repeats bool

	length int    // of every run of a regular layout; the first is at lo
	axes   []axis // along which those runs recur, innermost first

	list []run

	// latest spares a layout that is used again and again an allocation each time.
	latest atomic.Pointer[derivedType]
}

// An axis repeats all that lies inside it count times, stride elements apart.
type axis struct{ count, stride int }

// A run is length elements from offset. The runs before it pick first elements.
type run struct{ offset, length, first int }

// Count returns how many elements l picks.
func (l *Layout) Count() int { return l.count }

// Bounds returns the smallest range of offsets, from lo up to but not including
// hi, that holds the elements picked. Both are 0 if there are none.
func (l *Layout) Bounds() (lo, hi int) { return l.lo, l.hi }

// Repeats reports whether l picks an element twice, so that it may be read
// through but not written through.
func (l *Layout) Repeats() bool { return l.repeats }

// Strided returns the layout of count blocks of length elements, whose starts are
// stride elements apart.
func Strided(count, length, stride int) (*Layout, error) {
	switch {
	case count < 0 || length < 0 || stride < 0:
		return nil, fmt.Errorf("%w: count %d, length %d and stride %d must not be negative", errs.ErrCount, count, length, stride)
	case count == 0 || length == 0:
		return new(Layout), nil
	case count > math.MaxInt/length || stride > 0 && count-1 > (math.MaxInt-length)/stride:
		return nil, fmt.Errorf("%w: %d blocks of length %d and stride %d overflow an int", errs.ErrCount, count, length, stride)
	}
	l := &Layout{count: length, hi: length, length: length, repeats: count > 1 && stride < length}
	l.extend(axis{count, stride})
	return l, nil
}

// Subarray returns the layout of a box within a row-major array. Each argument has
// an entry for each dimension: the array's size, the box's, and where it starts.
func Subarray(sizes, lengths, starts []int) (*Layout, error) {
	if len(sizes) == 0 || len(lengths) != len(sizes) || len(starts) != len(sizes) {
		return nil, fmt.Errorf("%w: there are %d sizes, %d lengths and %d starts, but each of one or more dimensions needs one of each",
			errs.ErrCount, len(sizes), len(lengths), len(starts))
	}
	for d, size := range sizes {
		if size < 0 || lengths[d] < 0 || starts[d] < 0 || lengths[d] > size-starts[d] {
			return nil, fmt.Errorf("%w: in dimension %d, length %d from %d is outside size %d", errs.ErrCount, d, lengths[d], starts[d], size)
		}
	}
	if slices.Contains(lengths, 0) {
		return new(Layout), nil
	}
	l, stride := &Layout{count: 1, hi: 1, length: 1}, 1
	for d, size := range slices.Backward(sizes) {
		if stride > math.MaxInt/size {
			return nil, fmt.Errorf("%w: the elements of an array of sizes %v overflow an int", errs.ErrCount, sizes)
		}
		l.lo += starts[d] * stride
		l.hi += starts[d] * stride
		l.extend(axis{lengths[d], stride})
		stride *= size
	}
	return l, nil
}

// extend repeats all of a regular layout along a new outermost axis. Where that
// only continues the run or the axis inside it, they grow instead.
func (l *Layout) extend(a axis) {
	l.count *= a.count
	l.hi += (a.count - 1) * a.stride
	switch last := len(l.axes) - 1; {
	case a.count == 1:
	case last < 0 && a.stride == l.length:
		l.length *= a.count
	case last >= 0 && a.stride == l.axes[last].count*l.axes[last].stride:
		l.axes[last].count *= a.count
	default:
		l.axes = append(l.axes, a)
	}
}

// Indexed returns the layout whose block i is lengths[i] elements from offsets[i].
func Indexed(offsets, lengths []int) (*Layout, error) {
	if len(offsets) != len(lengths) {
		return nil, fmt.Errorf("%w: there are %d offsets and %d lengths", errs.ErrCount, len(offsets), len(lengths))
	}
	l := new(Layout)
	for i, offset := range offsets {
		switch length := lengths[i]; {
		case offset < 0 || length < 0:
			return nil, fmt.Errorf("%w: offset %d and length %d of block %d must not be negative", errs.ErrCount, offset, length, i)
		case length > math.MaxInt-max(offset, l.count):
			return nil, fmt.Errorf("%w: block %d, of length %d at offset %d, overflows an int", errs.ErrCount, i, length, offset)
		case length > 0:
			l.add(offset, length)
		}
	}
	l.repeats = overlap(l.list)
	return l, nil
}

// add appends a block to a listed layout.
func (l *Layout) add(offset, length int) {
	last := len(l.list) - 1
	if last >= 0 && l.list[last].end() == offset {
		l.list[last].length += length
	} else {
		l.list = append(l.list, run{offset, length, l.count})
	}
	if last < 0 || offset < l.lo {
		l.lo = offset
	}
	l.hi = max(l.hi, offset+length)
	l.count += length
}

func (r run) end() int { return r.offset + r.length }

// overlap reports whether two of the runs share an element.
func overlap(runs []run) bool {
	byOffset := func(a, b run) int { return cmp.Compare(a.offset, b.offset) }
	if !slices.IsSortedFunc(runs, byOffset) {
		runs = slices.Clone(runs)
		slices.SortFunc(runs, byOffset)
	}
	for i := 1; i < len(runs); i++ {
		if runs[i].offset < runs[i-1].end() {
			return true
		}
	}
	return false
}
