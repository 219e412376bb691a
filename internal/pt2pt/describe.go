package pt2pt

import (
	"fmt"

	"github.com/weft/weft/internal/engine"
	"github.com/weft/weft/internal/transport/board"
)

// Describe implements engine.Layer.
func (l *layer) Describe(d *engine.Description) {
	ep := (*Endpoint)(l)
	for _, c := range ep.comms {
		for k := range c.underWay.All() {
			k.describe(d)
		}
		if n := c.deferred.Len(); n > 0 {
			d.Pending(new(engine.Signal), "%d more collectives%s, waiting for earlier ones", n, c.label())
		}
		c.describePosts(d)
	}
	for _, a := range ep.agreements {
		if a.comm != nil && !a.decided {
			d.Pending(&a.changed, "%s%s", a.vote.call(), a.comm.label())
		}
	}
	d.Waiting(&ep.anyDone, "WaitAny")
	ops := ep.waiting()
	for rank := range ep.peers {
		ops = append(ops, ep.peers[rank].transfers()...)
	}
	var unawaited engine.Signal
	for _, o := range ops {
		signal := &unawaited
		if o.extension != nil {
			signal = &o.finished
		}
		if o.call == nil {
			d.Pending(signal, "%s%s: %s", o.verb.describe(o.rank, o.tag), o.comm.label(), stageNames[o.stage])
		}
	}
	for m := range ep.unexpected.arrivals.All() {
		ep.describeHeld(d, m)
	}
}

var stageNames = [done + 1]string{
	starved:   "no receive has matched it, and the receiver has no room for it",
	queued:    "the link has no room",
	offered:   "no receive has matched it",
	sending:   "its data is flowing",
	posted:    "no message has matched it",
	probing:   "no message has matched it",
	receiving: "its data is flowing",
}

// label names a communicator other than the world.
func (c *Comm) label() string {
	if c.context == 0 {
		return ""
	}
	return fmt.Sprintf(" on a communicator of %d", c.Size())
}

func (k *Call) describe(d *engine.Description) {
	c, signal, awaited := k.comm, &k.progressed, k.awaited
	if k == c.setup || !k.stalled {
		return
	}
	if r := k.request; r != nil && r.state.op != nil {
		signal = &r.state.op.finished
	}
	if awaited == nobody && c.setup != nil {
		awaited = c.setup.awaited
	}
	what := "an earlier one"
	if awaited != nobody {
		what = fmt.Sprint("rank ", awaited)
	}
	d.Pending(signal, "%s%s (collective %d on it), waiting for %s", k.name, c.label(), c.ordinal(k.number), what)
}

// describePosts names the members that have begun the next collective, and posted for it.
func (c *Comm) describePosts(d *engine.Description) {
	for seat, p := range c.seats {
		if c.board.Posted(seat, board.First(c.nextCall)).Flag().Raised() {
			d.Holds("a message of collective %d from world rank %d%s", c.ordinal(c.nextCall), p.Rank, c.label())
		}
	}
}

func (ep *Endpoint) describeHeld(d *engine.Description, m *message) {
	where := " on a communicator that this rank does not have"
	c := ep.comms[m.envelope.context&^collectiveBit]
	if c != nil {
		where = c.label()
	}
	switch {
	case m.envelope.context&collectiveBit != 0 && (Digest{Lead: m.lead}).kind() == boardSetup:
	case m.envelope.context&collectiveBit != 0:
		d.Holds("a message of collective %d from world rank %d%s", c.ordinal(int(m.envelope.tag)), m.from.Rank, where)
	default:
		d.Holds("a message of %d bytes from world rank %d with tag %d%s", m.size, m.from.Rank, m.envelope.tag, where)
	}
}

// Messages returns how many messages have been sent to a world rank, and how many
// have arrived from it. One that is offered counts when its flow is over. The lock is held.
func (ep *Endpoint) Messages(rank int) (sent, arrived int64) {
	return ep.peers[rank].sentCount, ep.peers[rank].arrivedCount
}

// Queues returns how many receives wait for a message, and how many messages for a
// receive. The lock is held.
func (ep *Endpoint) Queues() (posted, unexpected int) {
	return len(ep.waiting()) - ep.probes.count, ep.unexpected.index.count / (1 + len(ep.unexpected.wild))
}
