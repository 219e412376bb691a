package pt2pt

// postedSet holds the receives that wait for a message.
type postedSet struct {
	index     index[op]
	wild      [patterns]int // how many have each pattern but the exact one
	wildcards int           // their sum
	posted    uint64        // how many there have ever been
}

func (s *postedSet) add(o *op) {
	s.posted++
	o.turn = s.posted
	if o.envelope.source|o.envelope.tag < 0 {
		s.wild[o.envelope.pattern()]++
		s.wildcards++
	}
	s.index.add(&o.node, o.envelope, o)
}

func (s *postedSet) remove(o *op) {
	if o.envelope.source|o.envelope.tag < 0 {
		s.wild[o.envelope.pattern()]--
		s.wildcards--
	}
	s.index.remove(&o.node)
}

// earliest returns the first posted of the receives that a message fits.
func (s *postedSet) earliest(v envelope) *op {
	if s.wildcards == 0 {
		return s.index.oldest(v)
	}
	return s.earliestOfAny(v)
}

func (s *postedSet) earliestOfAny(v envelope) *op {
	best := s.index.oldest(v)
	for p := exact + 1; p < patterns; p++ {
		if s.wild[p] == 0 {
			continue
		}
		if o := s.index.oldest(v.blur(p)); o != nil && (best == nil || o.turn < best.turn) {
			best = o
		}
	}
	return best
}

func (s *postedSet) all() (ops []*op) {
	for i := 0; len(ops) < s.index.count; i++ {
		for n := s.index.buckets[i].first; n != nil; n = n.next {
			ops = append(ops, n.item)
		}
	}
	return ops
}

// unexpectedSet holds the messages that wait for a receive. Each is indexed
// under every pattern that a receive has used so far, so a program pays for
// wildcards only if it has them.
type unexpectedSet struct {
	arrivals chain[message]
	index    index[message]
	wild     []pattern
	spare    *node[message] // the arrival nodes of unused records
}

// new returns a blank record.
func (s *unexpectedSet) new() *message {
	n := s.spare
	if n == nil {
		return new(message)
	}
	s.spare = n.next
	return n.item
}

func (s *unexpectedSet) add(m *message) {
	m.arrival.item = m
	s.arrivals.add(&m.arrival)
	s.index.add(&m.exact, m.envelope, m)
	for _, p := range s.wild {
		s.addUnder(p, m)
	}
}

func (s *unexpectedSet) addUnder(p pattern, m *message) {
	if m.wild == nil {
		m.wild = new([patterns - 1]node[message])
	}
	s.index.add(&m.wild[p-1], m.envelope.blur(p), m)
}

// remove takes m out of the set, and keeps the record for reuse.
func (s *unexpectedSet) remove(m *message) {
	s.arrivals.remove(&m.arrival)
	s.index.remove(&m.exact)
	for _, p := range s.wild {
		s.index.remove(&m.wild[p-1])
	}
	m.arrival.next, s.spare = s.spare, &m.arrival
}

// earliest returns the first to arrive of the messages that a receive fits.
func (s *unexpectedSet) earliest(v envelope) *message {
	if p := v.pattern(); p != exact {
		s.indexUnder(p)
	}
	return s.index.oldest(v)
}

func (s *unexpectedSet) indexUnder(p pattern) {
	for _, indexed := range s.wild {
		if indexed == p {
			return
		}
	}
	s.wild = append(s.wild, p)
	for n := s.arrivals.first; n != nil; n = n.next {
		s.addUnder(p, n.item)
	}
}
