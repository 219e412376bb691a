package pt2pt

import (
	"cmp"
	"encoding/binary"
	"fmt"

	"github.com/weft/weft/internal/engine"
	"github.com/weft/weft/internal/hang"
	"github.com/weft/weft/internal/transport/board"
)

// Describe implements engine.Layer.
func (l *layer) Describe(d *engine.Description) {
	ep := (*Endpoint)(l)
	for _, c := range ep.comms {
		c.describe(d)
	}
	for _, a := range ep.agreements {
		if a.comm != nil && !a.decided {
			d.Pending(&a.changed, hang.Item{What: a.vote.call(), Comm: a.comm.Name(), Peer: hang.None})
		}
	}
	ops := ep.waiting()
	for rank := range ep.peers {
		ops = append(ops, ep.peers[rank].transfers()...)
	}
	for _, o := range ops {
		if o.call == nil {
			o.describePending(d)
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
	receiving: "its data is flowing",
}

func (o *op) describePending(d *engine.Description) {
	item := hang.Item{
		What: verbNames[o.verb] + " {peer} with {tag}", Detail: stageNames[o.stage], Comm: o.comm.Name(),
		Peer: hang.Any, Tag: max(o.tag, hang.Any), Wants: o.stage == posted || o.stage == probing,
	}
	if p := o.peer(); p != nil {
		item.Peer = p.Rank
	}
	var signal *engine.Signal
	if o.extension != nil {
		signal = &o.finished
	}
	d.Pending(signal, item)
}

// Name returns what all c's members call it in reports. The lock is held.
func (c *Comm) Name() string {
	if c.name == "" {
		c.name = nameOf(cmp.Or(c.owner, "communicator"), c.context)
	}
	return c.name
}

func nameOf(kind string, context uint64) string {
	if context == worldContext {
		return hang.World
	}
	return fmt.Sprintf("%s %06x", kind, hash(binary.LittleEndian.AppendUint64(nil, context))>>40)
}

// MakePrivate says that c serves only a thing of the given kind, such as a window, whose calls
// its collectives are part of. It takes the lock itself.
func (c *Comm) MakePrivate(owner string) {
	c.ep.Engine.Lock()
	defer c.ep.Engine.Unlock()
	c.owner, c.name = owner, ""
}

func (c *Comm) describe(d *engine.Description) {
	described := hang.Comm{Name: c.Name(), Entered: c.ordinal(c.nextCall) - 1 + c.deferred.Len()}
	if c.context != worldContext {
		for rank := range c.Size() {
			described.Members = append(described.Members, c.group.World(rank))
		}
		described.Origin = ", and was made by " + c.origin.Call + at(c.origin.String())
	}
	d.AddComm(described)
	for k := range c.underWay.All() {
		k.describe(d)
	}
	if n := c.deferred.Len(); n > 0 {
		d.Pending(nil, hang.Item{What: fmt.Sprint(n, " more collectives"), Detail: "they wait for earlier ones", Comm: c.Name(), Peer: hang.None})
	}
	for seat, p := range c.seats { // those that have begun the next collective
		if c.board.Posted(seat, board.First(c.nextCall)).Flag().Raised() {
			d.Add(hang.Item{State: hang.Unmatched, What: "a message from {peer}", Comm: c.Name(), Peer: p.Rank, Collective: c.ordinal(c.nextCall)})
		}
	}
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
	item := hang.Item{What: k.name, Detail: "it needs an earlier one", Comm: c.Name(), Peer: hang.None, Collective: c.ordinal(k.number)}
	if root := k.digest.root(); kinds[k.digest.kind()].traits&rooted != 0 && c.CheckRank(root) == nil {
		item.What += fmt.Sprint(" with root ", c.group.World(root))
	}
	if awaited != nobody {
		item.Detail, item.Peer = "it needs {peer}", c.group.World(awaited)
	}
	d.Pending(signal, item)
}

func (ep *Endpoint) describeHeld(d *engine.Description, m *message) {
	context := m.envelope.context &^ collectiveBit
	c, item := ep.comms[context], hang.Item{State: hang.Unmatched, What: "a message from {peer}", Peer: m.from.Rank}
	if c != nil {
		item.Comm = c.Name()
	} else {
		item.Comm = "a communicator that the rank does not have"
	}
	switch line := ep.checker.lineOf(&m.label); {
	case context == m.envelope.context && line != "":
		item.Detail = "sent at " + line
		fallthrough
	case context == m.envelope.context:
		item.What, item.Tag = "a message from {peer} with {tag}", int(m.envelope.tag)
	case (Digest{Lead: m.lead}).kind() == boardSetup:
		return
	default:
		item.Collective = c.ordinal(int(m.envelope.tag))
	}
	d.Add(item)
}
