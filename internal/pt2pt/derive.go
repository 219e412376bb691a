package pt2pt

import (
	"slices"

	"github.com/weft/weft/internal/base/errs"
)

// A creation is a communicator that this rank has begun to make.
type creation struct {
	// These are from ranks that gave it up. A Shrink may yet leave them out, and then they do not count.
	forgone []*collectiveError
}

func (m *creation) hear(v *collectiveError) {
	if !slices.ContainsFunc(m.forgone, func(known *collectiveError) bool { return known.reporter == v.reporter }) {
		m.forgone = append(m.forgone, v)
	}
}

// ExpectContext returns that of the communicator which the call makes of the members that give
// the same color, and keeps what comes for it until EndCreation. It precedes the call's steps,
// which must let no member finish before all have entered.
func (k *Call) ExpectContext(color int) uint64 {
	c := k.comm
	context := c.childContext(byCollective, c.laps<<32|uint64(k.number), uint64(color))
	c.ep.expected[context] = new(creation)
	return context
}

// EndCreation is End for a call that expects a context. Unless the call has failed, it
// returns what Derive does.
func (k *Call) EndCreation(context uint64, members []int) (*Comm, error) {
	k.Wait()
	switch {
	case k.err == nil:
		return k.comm.Derive(context, members), k.End()
	case k.done == 0: // it has sent nothing, so no member can finish
		k.comm.ep.retireContext(context, nil)
	default:
		k.comm.forgo(context, k.err)
	}
	return nil, k.End()
}

// forgo gives up a communicator that this rank expected from a call on c. Other members
// may have got it, and would wait for this one, so it is revoked.
func (c *Comm) forgo(context uint64, err error) {
	v := &collectiveError{cause: errs.CauseOf(err), reporter: c.ep.Engine.Rank(), revokes: true}
	if c.ep.Engine.Err() == nil {
		c.ep.record(context|collectiveBit, v)
		c.spread(context, v)
	}
	c.ep.retireContext(context, nil)
}

// Derive makes a communicator of the given members of c, or of all of them if
// members is nil. The lock is held.
func (c *Comm) Derive(context uint64, members []int) *Comm {
	d := &Comm{ep: c.ep, group: c.group, rank: c.rank, context: context, origin: c.ep.origins.Here()}
	if members != nil {
		d.group = &Group{size: len(members), world: make([]int, len(members)), index: make(map[int]int, len(members))}
		for rank, member := range members {
			world := c.group.World(member)
			d.group.world[rank], d.group.index[world] = world, rank
		}
		d.rank = d.group.Rank(c.ep.Engine.Rank())
	}
	d.install()
	return d
}

// install puts a new communicator to use, with the errors that have come before it.
func (c *Comm) install() {
	c.ep.comms[c.context], c.unusual = c, c.ep.observed
	for _, v := range c.ep.collectiveErrors[c.context|collectiveBit].all() {
		c.apply(v)
		c.spread(c.context, v)
	}
	if m := c.ep.expected[c.context]; m != nil {
		delete(c.ep.expected, c.context)
		for _, v := range m.forgone {
			c.hear(v)
		}
	}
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
	c.freed, c.ended, c.unusual = true, true, true
	c.endSubsets()
	if !c.agreeing {
		c.ep.leaveAgreements(c.context, c)
	}
	if !c.retire() {
		c.ep.discardUnwanted(c.context)
	}
}

// retire puts a freed communicator out of use if its last collective has ended, and reports whether it did.
func (c *Comm) retire() bool {
	ep := c.ep
	c.dropSetup()
	if !c.underWay.Empty() || c.blocked || c.agreeing || ep.comms[c.context] != c {
		return false
	}
	c.closeBoard()
	ep.keepCall(c.spareCall)
	c.spareCall = nil
	ep.retireContext(c.context, c)
	return true
}
