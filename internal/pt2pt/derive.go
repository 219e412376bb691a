package pt2pt

import "github.com/weft/weft/internal/base/errs"

// A context is made of the world rank that proposed it and that rank's count of
// proposals, so none ever recurs, and members need only hear their first's.
const contextRankShift = 48

// ProposeContext returns a context that no communicator has had. The lock is held.
func (c *Comm) ProposeContext() uint64 {
	c.ep.proposals++
	return uint64(c.ep.Engine.Rank())<<contextRankShift | c.ep.proposals<<1
}

// Derive makes a communicator of the given members of c, or of all of them if
// members is nil. The lock is held.
func (c *Comm) Derive(context uint64, members []int) *Comm {
	d := &Comm{ep: c.ep, group: c.group, rank: c.rank, context: context &^ collectiveBit}
	if members != nil {
		d.group = &Group{size: len(members), world: make([]int, len(members)), index: make(map[int]int, len(members))}
		for rank, member := range members {
			world := c.group.World(member)
			d.group.world[rank], d.group.index[world] = world, rank
		}
		d.rank = d.group.Rank(c.ep.Engine.Rank())
	}
	c.ep.comms[d.context] = d
	for _, v := range c.ep.collectiveErrors[d.context|collectiveBit].all() {
		d.troubled = true
		d.spread(v) // it came before the communicator
	}
	return d
}

// Free lets what has been started on c finish, and refuses anything new.
func (c *Comm) Free() error {
	if c == nil {
		return ErrNil
	}
	c.ep.Engine.Lock()
	defer c.ep.Engine.Unlock()
	if c.freed {
		return c.Wrap("Free", errs.ErrClosed)
	}
	c.FreeLocked()
	return nil
}

// FreeLocked is Free for a caller that holds the lock.
func (c *Comm) FreeLocked() {
	c.freed, c.ended = true, true
	c.retire()
}

// retire puts a freed communicator out of use once its last collective has ended. The
// messages that nothing can receive any more give their credit back. The latest few are
// remembered, for the members that are still inside one of their collectives.
func (c *Comm) retire() {
	ep := c.ep
	if !c.underWay.Empty() || ep.comms[c.context] != c {
		return
	}
	delete(ep.comms, c.context)
	c.closeBoard()
	ep.keepCall(c.spareCall)
	c.spareCall, c.subsets = nil, nil
	ep.discard(func(m *message) bool { return m.envelope.context&^collectiveBit == c.context })
	ep.retired.Push(c)
	if ep.retired.Len() > retiredComms {
		delete(ep.collectiveErrors, ep.retired.Pop().context|collectiveBit)
	}
}

const retiredComms = 16

// commOf returns the communicator of a collective context, even if it has lately been retired, or nil.
func (ep *Endpoint) commOf(context uint64) *Comm {
	for c := range ep.retired.All() {
		if (*c).context|collectiveBit == context {
			return *c
		}
	}
	return ep.comms[context&^collectiveBit]
}
