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
	c.freed = true
	c.retire()
}

// retire forgets a freed communicator once its last collective has ended. The
// messages that nothing can receive any more give their credit back.
func (c *Comm) retire() {
	if len(c.calls) > 0 {
		return
	}
	delete(c.ep.comms, c.context)
	delete(c.ep.collectiveErrors, c.context|collectiveBit)
	c.ep.discard(func(m *message) bool { return m.envelope.context&^collectiveBit == c.context })
}
