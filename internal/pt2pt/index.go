package pt2pt

import "github.com/weft/weft/internal/base/list"

// An envelope is what matching looks at. Its source is a world rank. In a
// receive's, the source and the tag may be wildcards.
type envelope struct {
	context     uint64
	source, tag int32
}

// A pattern says which parts of an envelope are wildcards.
type pattern uint8

const (
	anySource pattern = 1 << iota
	anyTag

	patterns // how many there are

	exact pattern = 0
)

func (v envelope) pattern() (p pattern) {
	if v.source == AnySource {
		p |= anySource
	}
	if v.tag == AnyTag {
		p |= anyTag
	}
	return p
}

// blur returns the receive of the given pattern that v fits.
func (v envelope) blur(p pattern) envelope {
	if p&anySource != 0 {
		v.source = AnySource
	}
	if p&anyTag != 0 {
		v.tag = AnyTag
	}
	return v
}

// An entry is an item under the envelope by which it is found.
type entry[T any] struct {
	key  envelope
	item *T
}

// An index finds the oldest item with a given envelope in constant time. It is
// a hash table of lists, several times faster than a map of them.
type index[T any] struct {
	buckets []list.List[entry[T]] // a power of two of them
	count   int
}

func (x *index[T]) bucket(key envelope) *list.List[entry[T]] {
	const odd = 0x9e3779b97f4a7c15
	hash := (key.context*odd + uint64(uint32(key.source))<<20 + uint64(uint32(key.tag))) * odd
	return &x.buckets[int(hash>>33)&(len(x.buckets)-1)]
}

func (x *index[T]) add(n *list.Node[entry[T]]) {
	x.count++
	if x.count > len(x.buckets) {
		x.grow()
	}
	x.bucket(n.Value.key).PushBack(n)
}

func (x *index[T]) remove(n *list.Node[entry[T]]) {
	n.Remove()
	x.count--
}

func (x *index[T]) grow() {
	old := x.buckets
	x.buckets = make([]list.List[entry[T]], max(4*len(old), 64))
	for i := range old {
		for n := old[i].Front(); n != nil; n = old[i].Front() {
			n.Remove()
			x.bucket(n.Value.key).PushBack(n)
		}
	}
}

func (x *index[T]) oldest(key envelope) *T {
	if x.count == 0 {
		return nil
	}
	for n := x.bucket(key).Front(); n != nil; n = n.Next() {
		if n.Value.key == key {
			return n.Value.item
		}
	}
	return nil
}

func (x *index[T]) appendTo(items []*T) []*T {
	for i, end := 0, len(items)+x.count; len(items) < end; i++ {
		items = appendItems(items, &x.buckets[i])
	}
	return items
}

func appendItems[T any](items []*T, l *list.List[entry[T]]) []*T {
	for e := range l.All() {
		items = append(items, e.item)
	}
	return items
}
