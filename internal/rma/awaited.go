package rma

import "slices"

// idBit is set in every ID of this package. A Put's flow and a message's share their IDs
// at the receiver, and the engine numbers the latter.
const idBit = 1 << 31

// awaited is a reply that is due.
type awaited struct {
	op   *Op
	id   uint32
	size int32 // how much of the op's result it brings
	at   int   // and from where
}

// awaitedSet is the replies that are due from one peer, and gives out the IDs of requests
// to it. A caller that waits for each reply has only one due at a time, which is kept out
// of the map.
//
// An ID is in use until its reply has come, even if its caller has given up, and while its
// data flows. Only an aborted channel and an inline acknowledgement forget theirs sooner.
// Nothing holds those answers back at the peer, and an ID is spent only on a request that
// is sent and has a reply or a flow, so they arrive long before the IDs come round.
type awaitedSet struct {
	one     awaited
	rest    shrinkingMap[uint32, awaited]
	flowing []uint32 // the IDs of Puts whose data is being sent; about one for each channel
	next    uint32
}

// freeID returns an ID that is not in use, and the same one until spendID.
func (s *awaitedSet) freeID() uint32 {
	if s.one.op == nil && len(s.rest.entries)+len(s.flowing) == 0 {
		return s.next | idBit
	}
	return s.skipUsedIDs()
}

func (s *awaitedSet) skipUsedIDs() uint32 {
	for ; ; s.next++ {
		if id := s.next | idBit; s.find(id).op == nil && !slices.Contains(s.flowing, id) {
			return id
		}
	}
}

func (s *awaitedSet) spendID() { s.next++ }

func (s *awaitedSet) add(a awaited) {
	if s.one.op == nil {
		s.one = a
	} else {
		s.rest.set(a.id, a)
	}
}

// find returns the reply with the given ID, whose op is nil if none is due.
func (s *awaitedSet) find(id uint32) awaited {
	switch {
	case s.one.op != nil && s.one.id == id:
		return s.one
	case len(s.rest.entries) == 0:
		return awaited{}
	}
	return s.rest.entries[id]
}

// remove keeps the room, which a flood of requests soon needs again. The channel gives it
// back once it has no operation left.
func (s *awaitedSet) remove(id uint32) {
	if s.one.op != nil && s.one.id == id {
		s.one.op = nil
	} else {
		delete(s.rest.entries, id)
	}
}

func (s *awaitedSet) removeFlow(id uint32) {
	s.flowing = slices.DeleteFunc(s.flowing, func(other uint32) bool { return other == id })
}

func (s *awaitedSet) removeAllOf(c *Channel) {
	if s.one.op != nil && s.one.op.channel == c {
		s.one.op = nil
	}
	for id, a := range s.rest.entries {
		if a.op.channel == c {
			s.rest.delete(id)
		}
	}
}
