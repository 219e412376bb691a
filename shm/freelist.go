package shm

import (
	"cmp"
	"slices"
)

// An extent is a run of bytes in a buffer.
type extent struct{ offset, length int }

func (e extent) end() int { return e.offset + e.length }

// A freeList holds the unused parts of a buffer, in order. No two of them touch.
type freeList []extent

// take removes the first run of length bytes. A receiver that keeps up is thus given the
// same memory again, which the caches still hold.
func (f *freeList) take(length int) (taken extent, ok bool) {
	list := *f
	i := slices.IndexFunc(list, func(e extent) bool { return e.length >= length })
	if i < 0 {
		return extent{}, false
	}
	taken = extent{list[i].offset, length}
	list[i] = extent{taken.end(), list[i].length - length}
	if list[i].length == 0 {
		*f = slices.Delete(list, i, i+1)
	}
	return taken, true
}

// put adds a run that has been taken, or a part of one.
func (f *freeList) put(e extent) {
	list := *f
	from, _ := slices.BinarySearchFunc(list, e.offset, func(e extent, offset int) int { return cmp.Compare(e.offset, offset) })
	to := from
	if to < len(list) && list[to].offset == e.end() {
		e.length += list[to].length
		to++
	}
	if from > 0 && list[from-1].end() == e.offset {
		from--
		e = extent{list[from].offset, list[from].length + e.length}
	}
	*f = slices.Replace(list, from, to, e)
}
