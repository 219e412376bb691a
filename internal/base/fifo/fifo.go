// Package fifo provides a queue that allocates only when it grows, or shrinks after a burst.
package fifo

import "iter"

// keptItems is the most room that an emptied queue holds on to.
const keptItems = 1024

// Queue is a first-in, first-out queue. Its zero value is empty.
type Queue[T any] struct {
	items       []T // a power of two of them
	head, count int
}

// Len returns the number of items.
func (q *Queue[T]) Len() int { return q.count }

// Push adds an item at the back.
func (q *Queue[T]) Push(item T) {
	if q.count == len(q.items) {
		q.resize(max(2*q.count, 4))
	}
	*q.At(q.count) = item
	q.count++
}

// At returns the item i places from the front, valid until the queue changes.
func (q *Queue[T]) At(i int) *T { return &q.items[(q.head+i)&(len(q.items)-1)] }

// Pop removes and returns the front item, which must exist.
func (q *Queue[T]) Pop() T {
	var zero T
	item := q.items[q.head]
	q.items[q.head] = zero
	q.head = (q.head + 1) & (len(q.items) - 1)
	q.count--
	if len(q.items) > keptItems {
		q.shrink()
	}
	return item
}

// shrink gives back room that is mostly unused.
func (q *Queue[T]) shrink() {
	size := len(q.items)
	for size > keptItems && q.count <= size/8 {
		size /= 2
	}
	if size < len(q.items) {
		q.resize(size)
	}
}

func (q *Queue[T]) resize(size int) {
	items := make([]T, size)
	n := copy(items[:q.count], q.items[q.head:])
	copy(items[n:q.count], q.items)
	q.items, q.head = items, 0
}

// All yields the items from front to back. The queue must not change meanwhile.
func (q *Queue[T]) All() iter.Seq[*T] {
	return func(yield func(*T) bool) {
		for i := 0; i < q.count && yield(q.At(i)); i++ {
		}
	}
}

// DeleteFunc removes the items for which del returns true.
func (q *Queue[T]) DeleteFunc(del func(*T) bool) {
	var zero T
	kept := 0
	for i := range q.count {
		if !del(q.At(i)) {
			*q.At(kept) = *q.At(i)
			kept++
		}
	}
	for ; q.count > kept; q.count-- {
		*q.At(q.count - 1) = zero
	}
	q.shrink()
}
