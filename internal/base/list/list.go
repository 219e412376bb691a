// Package list provides doubly linked lists whose items hold their own nodes, so
// that linking allocates nothing.
package list

import "iter"

// A Node is an item's place in at most one List.
type Node[T any] struct {
	next, prev *Node[T]
	list       *List[T]
	Value      T
}

// List is a sequence of nodes. Its zero value is empty. It must not be moved unless it is.
type List[T any] struct{ front, back *Node[T] }

// Front returns the first node, or nil.
func (l *List[T]) Front() *Node[T] { return l.front }

// Back returns the last node, or nil.
func (l *List[T]) Back() *Node[T] { return l.back }

// Empty reports whether l has no node.
func (l *List[T]) Empty() bool { return l.front == nil }

// All yields the values in order. The loop may remove the node of the one that it has.
func (l *List[T]) All() iter.Seq[T] {
	return func(yield func(T) bool) {
		for n := l.front; n != nil; {
			value, next := n.Value, n.next
			if !yield(value) {
				return
			}
			n = next
		}
	}
}

// PushBack adds a node that is in no list.
func (l *List[T]) PushBack(n *Node[T]) {
	n.next, n.prev, n.list = nil, l.back, l
	if l.back == nil {
		l.front = n
	} else {
		l.back.next = n
	}
	l.back = n
}

// InsertBefore adds a node that is in no list ahead of one of l's, or at the back if that is nil.
func (l *List[T]) InsertBefore(n, next *Node[T]) {
	if next == nil {
		l.PushBack(n)
		return
	}
	n.next, n.prev, n.list = next, next.prev, l
	if next.prev == nil {
		l.front = n
	} else {
		next.prev.next = n
	}
	next.prev = n
}

// Next returns the node after n, or nil.
func (n *Node[T]) Next() *Node[T] { return n.next }

// List returns the list that n is in, or nil.
func (n *Node[T]) List() *List[T] { return n.list }

// Remove takes n out of the list that it is in.
func (n *Node[T]) Remove() {
	if n.prev == nil {
		n.list.front = n.next
	} else {
		n.prev.next = n.next
	}
	if n.next == nil {
		n.list.back = n.prev
	} else {
		n.next.prev = n.prev
	}
	n.next, n.prev, n.list = nil, nil, nil // a node that is kept must not keep its neighbours
}
