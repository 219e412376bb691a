package rcache

// A node is a half-open range of addresses in a tree. It is embedded in the
// value that it stands for, so the tree allocates nothing.
type node[V any] struct {
	start, end  uintptr
	maxEnd      uintptr // the largest end in this subtree
	left, right *node[V]
	value       V
	serial      uint64 // orders the nodes that start at one address
	height      int8
}

// A tree is an AVL tree of ranges, ordered by their starts. Each node knows
// the largest end below it, which lets a search follow a single path however
// the ranges nest or overlap. The zero tree is empty.
type tree[V any] struct {
	root     *node[V]
	inserted uint64 // the last serial given out
	visits   uint64 // nodes that searches have looked at, by which tests bound their cost
}

// search returns a node that starts at or before maxStart and ends at or after
// minEnd, or nil if there is none.
func (t *tree[V]) search(maxStart, minEnd uintptr) *node[V] {
	for n := t.root; n != nil && n.maxEnd >= minEnd; {
		t.visits++
		switch {
		case n.start > maxStart:
			n = n.left
		case n.end >= minEnd:
			return n
		case n.left != nil && n.left.maxEnd >= minEnd:
			// Everything on the left starts early enough, so the node that
			// reaches minEnd is a match and there is no need to come back.
			n = n.left
		default:
			n = n.right
		}
	}
	return nil
}

// insert adds n, whose start, end and value are set.
func (t *tree[V]) insert(n *node[V]) {
	t.inserted++
	n.serial = t.inserted
	n.update()
	t.root = t.root.with(n)
}

// remove takes out n, which must be in the tree.
func (t *tree[V]) remove(n *node[V]) {
	t.root = t.root.without(n)
	// A removed node may live long, and must not keep its old neighbours alive.
	n.left, n.right = nil, nil
}

func (n *node[V]) before(other *node[V]) bool {
	return n.start < other.start || n.start == other.start && n.serial < other.serial
}

// with adds a leaf to the subtree at n and returns its new root.
func (n *node[V]) with(leaf *node[V]) *node[V] {
	switch {
	case n == nil:
		return leaf
	case leaf.before(n):
		n.left = n.left.with(leaf)
	default:
		n.right = n.right.with(leaf)
	}
	return n.rebalance()
}

// without removes target from the subtree at n and returns its new root.
func (n *node[V]) without(target *node[V]) *node[V] {
	switch {
	case target.before(n):
		n.left = n.left.without(target)
	case target != n:
		n.right = n.right.without(target)
	case n.right == nil:
		return n.left
	default:
		next := n.right
		for next.left != nil {
			next = next.left
		}
		next.right = n.right.without(next)
		next.left = n.left
		n = next
	}
	return n.rebalance()
}

// rebalance repairs n after the height of one child has changed by at most
// one, and returns the node that takes its place.
func (n *node[V]) rebalance() *node[V] {
	switch balance := n.balance(); {
	case balance < -1:
		if n.left.balance() > 0 {
			n.left = n.left.rotateLeft()
		}
		return n.rotateRight()
	case balance > 1:
		if n.right.balance() < 0 {
			n.right = n.right.rotateRight()
		}
		return n.rotateLeft()
	}
	n.update()
	return n
}

func (n *node[V]) rotateLeft() *node[V] {
	top := n.right
	n.right, top.left = top.left, n
	n.update()
	top.update()
	return top
}

func (n *node[V]) rotateRight() *node[V] {
	top := n.left
	n.left, top.right = top.right, n
	n.update()
	top.update()
	return top
}

// balance returns by how much the right subtree is taller than the left.
func (n *node[V]) balance() int8 {
	left, _ := n.left.summary()
	right, _ := n.right.summary()
	return right - left
}

// update recomputes what n knows of its subtree from its children.
func (n *node[V]) update() {
	leftHeight, leftEnd := n.left.summary()
	rightHeight, rightEnd := n.right.summary()
	n.height = 1 + max(leftHeight, rightHeight)
	n.maxEnd = max(n.end, leftEnd, rightEnd)
}

// summary describes the subtree at n, which may be nil.
func (n *node[V]) summary() (height int8, maxEnd uintptr) {
	if n == nil {
		return 0, 0
	}
	return n.height, n.maxEnd
}
