package rcache

import (
	"slices"
	"unsafe"
)

// An index finds cached entries by address and rights. It has a tree for each
// set of rights present, because in a single tree a search would have to step
// over any number of entries that cover the range but lack a right.
type index[H any] struct {
	groups []group[H]
}

// A group holds the entries that have exactly one set of rights. It is never
// empty.
type group[H any] struct {
	access Access
	tree   tree[*entry[H]]
}

// bounds returns the addresses of mem. They are only compared, and never made
// into pointers again. Those of an entry are stable, since it keeps its slice
// on the heap. A slice that is merely looked up may be on a stack that moves,
// so the cache's lock must be held: no entry can then appear at the address
// that the stack has left.
func bounds(mem []byte) (start, end uintptr) {
	start = uintptr(unsafe.Pointer(unsafe.SliceData(mem)))
	return start, start + uintptr(len(mem))
}

// covering returns an entry that holds all of mem with the rights given, or nil.
func (x *index[H]) covering(mem []byte, access Access) *entry[H] {
	if len(mem) == 0 {
		return nil
	}
	start, end := bounds(mem)
	return x.search(start, end, access)
}

// overlapping returns an entry that shares a byte with mem, or nil.
func (x *index[H]) overlapping(mem []byte) *entry[H] {
	if len(mem) == 0 {
		return nil
	}
	start, end := bounds(mem)
	return x.search(end-1, start+1, 0)
}

// some returns an arbitrary entry, or nil if there is none.
func (x *index[H]) some() *entry[H] {
	return x.search(^uintptr(0), 0, 0)
}

func (x *index[H]) search(maxStart, minEnd uintptr, access Access) *entry[H] {
	for i := range x.groups {
		if g := &x.groups[i]; g.access&access == access {
			if n := g.tree.search(maxStart, minEnd); n != nil {
				return n.value
			}
		}
	}
	return nil
}

func (x *index[H]) insert(e *entry[H]) {
	i := x.groupOf(e)
	if i < 0 {
		i = len(x.groups)
		x.groups = append(x.groups, group[H]{access: e.access})
	}
	e.node.start, e.node.end = bounds(e.mem)
	e.node.value = e
	x.groups[i].tree.insert(&e.node)
}

func (x *index[H]) remove(e *entry[H]) {
	i := x.groupOf(e)
	x.groups[i].tree.remove(&e.node)
	if x.groups[i].tree.root == nil {
		x.groups = slices.Delete(x.groups, i, i+1)
	}
}

// groupOf returns the position of the group with e's rights, or -1.
func (x *index[H]) groupOf(e *entry[H]) int {
	return slices.IndexFunc(x.groups, func(g group[H]) bool { return g.access == e.access })
}
