package pt2pt

import (
	"iter"
	"slices"

	"github.com/weft/weft/internal/base/list"
)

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

// An index has up to three items for each bucket as it grows, and gives back all
// but keptBuckets as it empties.
const minBuckets, keptBuckets = 64, 1024

func (x *index[T]) add(n *list.Node[entry[T]]) { x.makeRoom(n.Value.key).PushBack(n) }

// makeRoom counts one more item, and returns the bucket that it must be put in.
func (x *index[T]) makeRoom(key envelope) *list.List[entry[T]] {
	x.count++
	if x.count > 3*len(x.buckets) {
		x.resize(max(2*len(x.buckets), minBuckets))
	}
	return x.bucket(key)
}

func (x *index[T]) remove(n *list.Node[entry[T]]) {
	n.Remove()
	x.count--
	if len(x.buckets) > keptBuckets && x.count < len(x.buckets)/16 {
		x.resize(max(len(x.buckets)/8, keptBuckets))
	}
}

func (x *index[T]) resize(buckets int) {
	old := x.buckets
	x.buckets = make([]list.List[entry[T]], buckets)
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

// all yields the items. The index must not change meanwhile.
func (x *index[T]) all() iter.Seq[*T] {
	return func(yield func(*T) bool) {
		for i, left := 0, x.count; left > 0; i++ {
			for e := range x.buckets[i].All() {
				if !yield(e.item) {
					return
				}
				left--
			}
		}
	}
}

func (x *index[T]) appendTo(items []*T) []*T { return slices.AppendSeq(items, x.all()) }

func appendItems[T any](items []*T, l *list.List[entry[T]]) []*T {
	for e := range l.All() {
		items = append(items, e.item)
	}
	return items
}
