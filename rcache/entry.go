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

// A tally is the number and the summed length of a set of entries.
type tally struct {
	entries int
	bytes   int64
}

func (t tally) plus(mem []byte) tally {
	return tally{t.entries + 1, t.bytes + int64(len(mem))}
}

func (t tally) minus(mem []byte) tally {
	return tally{t.entries - 1, t.bytes - int64(len(mem))}
}
