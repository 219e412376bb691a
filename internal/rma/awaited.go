package rma

import "maps"

// awaited is a reply that is due.
type awaited struct {
	op       *Op
	id       uint32
	at, size int // the part of the op's result that it brings
}

// awaitedSet is the replies that are due from one peer. A caller that waits for each has
// only one due at a time, which is kept out of the map.
type awaitedSet struct {
	one  awaited
	rest map[uint32]awaited
}

func (s *awaitedSet) add(a awaited) {
	if s.one.op == nil {
		s.one = a
		return
	}
	if s.rest == nil {
		s.rest = map[uint32]awaited{}
	}
	s.rest[a.id] = a
}

// find returns the reply with the given ID, whose op is nil if none is due.
func (s *awaitedSet) find(id uint32) awaited {
	if s.one.op != nil && s.one.id == id {
		return s.one
	}
	return s.rest[id]
}

func (s *awaitedSet) remove(id uint32) {
	if s.one.op != nil && s.one.id == id {
		s.one.op = nil
	} else {
		delete(s.rest, id)
	}
}

func (s *awaitedSet) removeAllOf(c *Channel) {
	if s.one.op != nil && s.one.op.channel == c {
		s.one.op = nil
	}
	maps.DeleteFunc(s.rest, func(_ uint32, a awaited) bool { return a.op.channel == c })
}
