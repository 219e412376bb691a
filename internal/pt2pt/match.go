package pt2pt

import (
	"iter"
	"slices"

	"github.com/weft/weft/internal/base/list"
	"github.com/weft/weft/internal/base/pool"
)

// A postedQueue holds the receives that wait for a message from one source, or those
// that wait for one from any. Messages mostly come in the order of their receives, so
// these are simply compared in turn. Only if that goes on too long do they move to an index.
type postedQueue struct {
	recent list.List[entry[op]]
	older  index[op]
}

// maxScan is how many receives a message passes over before they are all indexed.
const maxScan = 8

func (q *postedQueue) empty() bool { return q.recent.Empty() && q.older.count == 0 }

// front returns the first receive of all, unless that is in the index.
func (q *postedQueue) front() *op {
	if n := q.recent.Front(); n != nil && q.older.count == 0 {
		return n.Value.item
	}
	return nil
}

// earliest returns the first posted of the receives that a message fits. The envelope has
// the source that they all have.
func (q *postedQueue) earliest(v envelope) *op {
	if q.older.count > 0 {
		if o := earlier(q.older.oldest(v), q.older.oldest(v.blur(anyTag))); o != nil {
			return o
		}
	}
	passed := 0
	for n := q.recent.Front(); n != nil; n = n.Next() {
		if key := &n.Value.key; key.context == v.context && (key.tag == v.tag || key.tag == AnyTag) {
			return n.Value.item
		}
		passed++
		if passed > maxScan {
			for n = q.recent.Front(); n != nil; n = q.recent.Front() {
				n.Remove()
				q.older.add(n)
			}
			return q.earliest(v)
		}
	}
	return nil
}

func (q *postedQueue) remove(o *op) {
	if o.node.List() == &q.recent {
		o.node.Remove()
	} else {
		q.older.remove(&o.node)
	}
}

// all yields the receives. The queue must not change meanwhile.
func (q *postedQueue) all() iter.Seq[*op] {
	return func(yield func(*op) bool) {
		for o := range q.older.all() {
			if !yield(o) {
				return
			}
		}
		for e := range q.recent.All() {
			if !yield(e.item) {
				return
			}
		}
	}
}

// unpost takes a posted receive out of its queue.
func (o *op) unpost() {
	queue := &o.ep.postedToAny
	if source := o.node.Value.key.source; source != AnySource {
		queue = &o.ep.peers[source].posted
	}
	queue.remove(o)
}

// earlier returns whichever receive was posted first, of those that are not nil.
func earlier(a, b *op) *op {
	if a == nil || b != nil && b.turn < a.turn {
		return b
	}
	return a
}

// earliestPosted returns the earliest receive that a peer's message fits, or nil.
func (ep *Endpoint) earliestPosted(from *peerState, v envelope) (o *op) {
	if !from.posted.empty() {
		o = from.posted.earliest(v)
	}
	if !ep.postedToAny.empty() {
		o = earlier(o, ep.postedToAny.earliest(v.blur(anySource)))
	}
	return o
}

// unexpectedSet holds the messages that wait for a receive. Each is indexed
// under every pattern that a receive has used so far, so a program pays for
// wildcards only if it has them.
type unexpectedSet struct {
	arrivals list.List[*message]
	index    index[message]
	wild     []pattern
	spare    pool.Spares[message]
}

// add puts m in its place in the order of arrival.
func (s *unexpectedSet) add(m *message) {
	m.arrival.Value, m.exact.Value = m, entry[message]{m.envelope, m}
	var next *list.Node[*message]
	if last := s.arrivals.Back(); last != nil && last.Value.number > m.number { // a receive has given it back
		next = s.arrivals.Front()
		for next.Value.number < m.number {
			next = next.Next()
		}
	}
	s.arrivals.InsertBefore(&m.arrival, next)
	s.file(&m.exact, next == nil)
	for _, p := range s.wild {
		s.file(m.under(p), next == nil)
	}
}

// file indexes a message ahead of the later ones with the same key, unless it is the latest of all.
func (s *unexpectedSet) file(n *list.Node[entry[message]], latest bool) {
	if latest {
		s.index.add(n)
		return
	}
	bucket := s.index.makeRoom(n.Value.key)
	next := bucket.Front()
	for next != nil && (next.Value.key != n.Value.key || next.Value.item.number < n.Value.item.number) {
		next = next.Next()
	}
	bucket.InsertBefore(n, next)
}

// under readies the node by which receives of a pattern find m.
func (m *message) under(p pattern) *list.Node[entry[message]] {
	if m.wild == nil {
		m.wild = new([patterns - 1]list.Node[entry[message]])
	}
	m.wild[p-1].Value = entry[message]{m.envelope.blur(p), m}
	return &m.wild[p-1]
}

// remove takes m out of the set, and keeps the record for reuse.
func (s *unexpectedSet) remove(m *message) {
	m.arrival.Remove()
	s.index.remove(&m.exact)
	for _, p := range s.wild {
		s.index.remove(&m.wild[p-1])
	}
	s.spare.Put(m)
}

// earliest returns the first to arrive of the messages that a receive fits.
func (s *unexpectedSet) earliest(v envelope) *message {
	if p := v.pattern(); p != exact && !slices.Contains(s.wild, p) {
		s.wild = append(s.wild, p)
		for m := range s.arrivals.All() {
			s.index.add(m.under(p))
		}
	}
	return s.index.oldest(v)
}
