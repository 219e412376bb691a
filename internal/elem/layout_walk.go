package elem

import (
	"iter"
	"sort"
)

// Runs yields the offset and the length of each run of l, in elements and in the
// order picked. It leaves out the first from elements picked, so the first run may
// be a part of one. It allocates nothing, and finds its start in logarithmic time
// or better.
func (l *Layout) Runs(from int) iter.Seq2[int, int] {
	return func(yield func(offset, length int) bool) { l.walk(from, yield) }
}

func (l *Layout) walk(from int, yield func(offset, length int) bool) {
	if from >= l.count {
		return
	}
	for index, skip := l.locate(from); from < l.count; {
		r := l.row(index)
		for i := range r.count {
			if !yield(r.offset+i*r.stride+skip, r.length-skip) {
				return
			}
			from, skip = from+r.length-skip, 0
		}
		index += r.count
	}
}

// locate returns which run holds the k-th element picked, and how far in it is.
func (l *Layout) locate(k int) (index, skip int) {
	if l.list == nil {
		return k / l.length, k % l.length
	}
	index = sort.Search(len(l.list), func(i int) bool { return l.list[i].first > k }) - 1
	return index, k - l.list[index].first
}

// A row is runs of one length, evenly spaced, which one tight loop can copy.
type row struct {
	offset, length int
	axis
}

// row returns the row that starts with the run of the given index.
func (l *Layout) row(index int) row {
	if l.list != nil {
		return row{l.list[index].offset, l.list[index].length, axis{count: 1}}
	}
	r := row{l.lo, l.length, axis{count: 1}}
	for depth, a := range l.axes {
		step := index % a.count
		index /= a.count
		r.offset += step * a.stride
		if depth == 0 {
			r.axis = axis{a.count - step, a.stride}
		}
	}
	return r
}
