package rdma

import (
	"errors"
	"sync/atomic"

	"github.com/weft/weft/internal/elem"
	"github.com/weft/weft/internal/engine"
	"github.com/weft/weft/internal/rma"
	"github.com/weft/weft/internal/transport"
	"github.com/weft/weft/rcache"
)

// The first operation on a neighbour's Alloc region travels, and with it a request
// to map the region. Later ones use the mapping, until the owner's notice that the
// region has been released.

// The codes of Control frames.
const (
	codeMap      = iota // to a region: reply with a grant
	codeWritten         // to a region: it has been written through a mapping
	codeReleased        // to a mailbox: the region that the word names has gone
)

// head is the words that lie before an Alloc region's bytes.
type head struct {
	live    *atomic.Uint32 // zero once released
	waiters *atomic.Uint32 // the owner's goroutines in Region.Wait
}

func headOf(m *rma.Memory) head { return head{rma.Flag(m.All), rma.Flag(m.All[4:])} }

// A grant is the owner's answer to codeMap.
type grant struct {
	address rma.Address
	access  rma.Access
}

// controller is a region as its neighbours' Control frames see it.
type controller Region

func (c *controller) Control(from *engine.Peer, h *engine.Header) error {
	switch {
	case h.Code == codeWritten:
		c.domain.engine.Notify(&c.inner.Written)
	case h.Code != codeMap || c.memory == nil:
		return errors.New("a request that does not suit the region")
	default:
		if c.mappers == nil {
			c.mappers = map[*engine.Peer]struct{}{}
		}
		c.mappers[from] = struct{}{}
		rma.Reply(from, h.ID, elem.AsBytes([]grant{{c.memory.Address(), c.inner.Access}}))
	}
	return nil
}

func (c *controller) Drained(*engine.Peer) {}

type mappingID struct {
	owner  *engine.Peer
	region rma.Key
}

// A mapping is a neighbour's region in this process.
type mapping struct {
	id     mappingID
	memory *rma.Memory // nil until granted, and for good if it cannot be mapped
	head
	view rma.Region
}

// mappings is the origin's registration cache. The engine's lock guards it.
type mappings struct {
	known map[mappingID]*mapping
	cache *rcache.Cache[*mapping]

	// The mapping last used keeps a reference, so that using it again is one comparison.
	last    *mapping
	lastRef rcache.Ref[*mapping]
}

func (s *mappings) init(limit int) {
	s.known = map[mappingID]*mapping{}
	s.cache = rcache.New(rcache.Config[*mapping]{MaxEntries: limit, Deregister: func(_ []byte, m *mapping) {
		if s.known[m.id] == m {
			delete(s.known, m.id)
		}
		m.memory.Close()
	}})
}

// mapping returns a neighbour's region if it is mapped, valid while the lock is
// held. Otherwise it asks to map it, unless it has already.
func (d *Domain) mapping(owner *member, region rma.Key) *mapping {
	s, id := &d.mappings, mappingID{owner.peer, region}
	if s.last != nil && s.last.id == id {
		return s.last
	}
	m := s.known[id]
	if m == nil {
		d.askToMap(owner, id)
	}
	if m == nil || m.memory == nil {
		return nil
	}
	ref, _ := s.cache.Find(m.memory.All, 0)
	s.keep(m, ref)
	return m
}

func (s *mappings) keep(m *mapping, ref rcache.Ref[*mapping]) {
	if s.last != nil {
		_ = s.cache.Release(s.lastRef) // released only here
	}
	s.last, s.lastRef = m, ref
}

func (d *Domain) askToMap(owner *member, id mappingID) {
	s, m, answer := &d.mappings, &mapping{id: id}, make([]grant, 1)
	s.known[id] = m
	o := d.table.NewOpThen(func(err error) {
		if err != nil || s.known[id] != m {
			s.drop(id)
			return
		}
		memory, err := d.table.Map(&answer[0].address, rma.HeadBytes)
		if err != nil {
			d.engine.Logger().Debug("a region cannot be mapped, and will be reached by messages", "owner", id.owner.Rank, "error", err)
			return
		}
		m.memory, m.head = memory, headOf(memory)
		m.view = rma.Region{Mem: memory.All[rma.HeadBytes:], Access: answer[0].access, Aligned: true}
		s.keep(nil, rcache.Ref[*mapping]{})
		if ref, err := s.cache.Insert(memory.All, 0, m); err == nil {
			s.keep(m, ref)
		} else {
			delete(s.known, id)
			memory.Close()
		}
	})
	o.Key, o.SendFlags = id.region, transport.Urgent|transport.Deferred // the operation follows at once
	o.Control(codeMap, 0, elem.AsBytes(answer))
	d.channel(owner).Issue(o)
}

// drop unmaps a region, as soon as no copy is using it.
func (s *mappings) drop(id mappingID) {
	m := s.known[id]
	delete(s.known, id)
	if m == nil || m.memory == nil {
		return
	}
	s.cache.Invalidate(m.memory.All)
	if s.last == m {
		s.keep(nil, rcache.Ref[*mapping]{})
	}
}

func (s *mappings) dropAllOf(owner *engine.Peer) {
	for id := range s.known {
		if id.owner == owner {
			s.drop(id)
		}
	}
}

func (s *mappings) close() {
	s.keep(nil, rcache.Ref[*mapping]{})
	_ = s.cache.Close()                // a copy under way unmaps its own when it ends
	s.known = map[mappingID]*mapping{} // unlike clear, this gives back the room
}
