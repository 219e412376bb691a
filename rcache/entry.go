package rcache

// An entry is one registration.
type entry[H any] struct {
	node node[*entry[H]]

	// These never change, so a Ref reads them without the lock.
	cache  *Cache[H]
	mem    []byte
	handle H
	access Access

	cached       bool // whether it is in the index
	persistent   bool
	refs         int
	older, newer *entry[H] // its neighbours in the recency list
}

// evictable reports whether e belongs in the recency list.
func (e *entry[H]) evictable() bool {
	return e.cached && e.refs == 0 && !e.persistent
}

// A usage is the number and the summed length of a set of entries.
type usage struct {
	entries int
	bytes   int64
}

func (t usage) plus(mem []byte) usage {
	return usage{t.entries + 1, t.bytes + int64(len(mem))}
}

func (t usage) minus(mem []byte) usage {
	return usage{t.entries - 1, t.bytes - int64(len(mem))}
}
