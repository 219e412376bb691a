package rcache

// A recency list holds the evictable entries in the order in which they fell
// idle. Entries in use and persistent ones stay out of it, so that eviction
// never has to step over any.
type recency[H any] struct {
	oldest, newest *entry[H]
	total          usage
}

func (l *recency[H]) push(e *entry[H]) {
	e.older = l.newest
	if l.newest == nil {
		l.oldest = e
	} else {
		l.newest.newer = e
	}
	l.newest = e
	l.total = l.total.plus(e.mem)
}

func (l *recency[H]) remove(e *entry[H]) {
	if e.older == nil {
		l.oldest = e.newer
	} else {
		e.older.newer = e.newer
	}
	if e.newer == nil {
		l.newest = e.older
	} else {
		e.newer.older = e.older
	}
	e.older, e.newer = nil, nil
	l.total = l.total.minus(e.mem)
}
