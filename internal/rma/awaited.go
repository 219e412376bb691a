package rma

import "slices"

// awaited is a reply that is due.
type awaited struct {
	op   *Op
	id   uint32
	size int32 // how much of the op's result it brings
	at   int   // and from where
}

// awaitedSet is the replies that are due from one peer, and gives out the IDs of requests
// to it. An ID's low bits are its slot, so no two that are due share those.
//
// An ID is in use until its reply has come, even if its caller has given up, and while its
// data flows. Only an aborted channel and an inline acknowledgement forget theirs sooner.
// An ID is spent only on a request that is sent and has a reply or a flow, and the peer answers
// those at once or, for a lock of a broken window, as it hears of that. So they arrive long before
// the IDs come round.
type awaitedSet struct {
	slots   []awaited // a power of two of them, or none
	count   int
	flowing []uint32 // the IDs of Puts whose data is being sent
	next    uint32
}

// keptSlots is the most room that an emptied set holds on to.
const keptSlots = 256

func (s *awaitedSet) slot(id uint32) *awaited { return &s.slots[id&uint32(len(s.slots)-1)] }

// freeID returns an ID that is not in use, and the same one until spendID.
func (s *awaitedSet) freeID() uint32 {
	for len(s.slots) == 0 || s.slot(s.next).op != nil || slices.Contains(s.flowing, s.next) {
		if 4*s.count >= 3*len(s.slots) {
			s.grow()
		} else {
			s.next++
		}
	}
	return s.next
}

func (s *awaitedSet) grow() {
	old := s.slots
	s.slots = make([]awaited, max(2*len(old), 2))
	for _, a := range old {
		if a.op != nil {
			*s.slot(a.id) = a
		}
	}
}

func (s *awaitedSet) spendID() { s.next++ }

// add takes a reply whose ID freeID has just given.
func (s *awaitedSet) add(a awaited) { *s.slot(a.id), s.count = a, s.count+1 }

// find returns the reply with the given ID, whose op is nil if none is due.
func (s *awaitedSet) find(id uint32) awaited {
	if s.count == 0 || s.slot(id).id != id {
		return awaited{}
	}
	return *s.slot(id)
}

func (s *awaitedSet) remove(id uint32) {
	if s.find(id).op != nil {
		*s.slot(id), s.count = awaited{}, s.count-1
	}
}

// shrink gives back the room that a flood of requests has needed, once none is due.
func (s *awaitedSet) shrink() {
	if len(s.slots) > keptSlots && s.count == 0 {
		s.slots = nil
	}
}

func (s *awaitedSet) removeFlow(id uint32) {
	s.flowing = slices.DeleteFunc(s.flowing, func(other uint32) bool { return other == id })
}

func (s *awaitedSet) removeAllOf(c *Channel) {
	for _, a := range s.slots {
		if a.op != nil && a.op.channel == c {
			s.remove(a.id)
		}
	}
	s.shrink()
}
