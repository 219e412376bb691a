package rma

import (
	"slices"

	"github.com/weft/weft/internal/base/idmap"
)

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
// An ID is spent only on a request that is sent and has a reply or a flow, and the peer answers
// those at once or, for a lock of a broken window, as it hears of that. So they arrive long before
// the IDs come round.
type awaitedSet struct {
	one     awaited
	rest    idmap.Map[uint32, awaited]
	flowing []uint32 // the IDs of Puts whose data is being sent
	next    uint32
}

// freeID returns an ID that is not in use, and the same one until spendID.
func (s *awaitedSet) freeID() uint32 {
	if s.one.op == nil && s.rest.Len()+len(s.flowing) == 0 {
		return s.next
	}
	return s.skipUsedIDs()
}

func (s *awaitedSet) skipUsedIDs() uint32 {
	for ; ; s.next++ {
		if id := s.next; s.find(id).op == nil && !slices.Contains(s.flowing, id) {
			return id
		}
	}
}

func (s *awaitedSet) spendID() { s.next++ }

func (s *awaitedSet) add(a awaited) {
	if s.one.op == nil {
		s.one = a
	} else {
		s.rest.Put(a.id, a)
	}
}

// find returns the reply with the given ID, whose op is nil if none is due.
func (s *awaitedSet) find(id uint32) awaited {
	switch {
	case s.one.op != nil && s.one.id == id:
		return s.one
	case s.rest.Len() == 0:
		return awaited{}
	}
	return s.rest.Get(id)
}

// remove keeps the room, which a flood of requests soon needs again. The channel gives it
// back once it has no operation left.
func (s *awaitedSet) remove(id uint32) {
	if s.one.op != nil && s.one.id == id {
		s.one.op = nil
	} else {
		s.rest.DeleteKeepingRoom(id)
	}
}

func (s *awaitedSet) removeFlow(id uint32) {
	s.flowing = slices.DeleteFunc(s.flowing, func(other uint32) bool { return other == id })
}

func (s *awaitedSet) removeAllOf(c *Channel) {
	if s.one.op != nil && s.one.op.channel == c {
		s.one.op = nil
	}
	for id, a := range s.rest.All() {
		if a.op.channel == c {
			s.rest.Delete(id)
		}
	}
}
