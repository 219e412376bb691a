package pt2pt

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

// A node is an item's place in a chain. Items hold their own nodes, so linking
// allocates nothing.
type node[T any] struct {
	next, prev *node[T]
	item       *T
	bucket     *chain[T] // in an index
	key        envelope
}

// A chain is a list of nodes, oldest first.
type chain[T any] struct{ first, last *node[T] }

func (c *chain[T]) add(n *node[T]) {
	n.next, n.prev = nil, c.last
	if c.last == nil {
		c.first = n
	} else {
		c.last.next = n
	}
	c.last = n
}

func (c *chain[T]) remove(n *node[T]) {
	if n.prev == nil {
		c.first = n.next
	} else {
		n.prev.next = n.next
	}
	if n.next == nil {
		c.last = n.prev
	} else {
		n.next.prev = n.prev
	}
}

// An index finds the oldest item with a given envelope in constant time. It is
// a hash table of chains, several times faster than a map of them.
type index[T any] struct {
	buckets []chain[T] // a power of two of them
	count   int
}

func (x *index[T]) bucket(key envelope) *chain[T] {
	const odd = 0x9e3779b97f4a7c15
	hash := (key.context*odd + uint64(uint32(key.source))<<20 + uint64(uint32(key.tag))) * odd
	return &x.buckets[int(hash>>33)&(len(x.buckets)-1)]
}

func (x *index[T]) add(n *node[T], key envelope, item *T) {
	x.count++
	if x.count > len(x.buckets) {
		x.grow()
	}
	n.key, n.item, n.bucket = key, item, x.bucket(key)
	n.bucket.add(n)
}

func (x *index[T]) grow() {
	old := x.buckets
	x.buckets = make([]chain[T], max(4*len(old), 64))
	for _, c := range old {
		for n := c.first; n != nil; {
			next := n.next
			n.bucket = x.bucket(n.key)
			n.bucket.add(n)
			n = next
		}
	}
}

func (x *index[T]) remove(n *node[T]) {
	n.bucket.remove(n)
	x.count--
}

func (x *index[T]) oldest(key envelope) *T {
	if x.count == 0 {
		return nil
	}
	for n := x.bucket(key).first; n != nil; n = n.next {
		if n.key == key {
			return n.item
		}
	}
	return nil
}
