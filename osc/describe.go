package osc

import (
	"github.com/weft/weft/internal/engine"
	"github.com/weft/weft/internal/hang"
)

// Describe implements rma.Client.
func (c *client) Describe(d *engine.Description) {
	w := (*window)(c)
	say := func(what string, peer *engine.Peer) {
		d.Pending(&w.changed, hang.Item{What: what, Comm: w.comm.Name(), Peer: peer.Rank})
	}
	for rank := range w.targets {
		switch t := &w.targets[rank]; {
		case t.hold.stage == awaited:
			d.Pending(&w.changed, hang.Item{What: "Lock of {peer}", Comm: w.comm.Name(), Peer: t.peer.Rank, Lock: true})
		case t.channel != nil && !t.channel.Finished(t.channel.Issued()):
			say("operations on {peer}", t.peer)
		case t.hold.stage == held && !w.access.is(lockAll):
			d.Pending(nil, hang.Item{What: "a lock of {peer}", Comm: w.comm.Name(), Peer: t.peer.Rank, Lock: true})
		}
	}
	if w.access.is(lockAll) {
		d.Pending(nil, hang.Item{What: "a lock of every rank", Comm: w.comm.Name(), Peer: hang.Any, Lock: true})
	}
	for origin := range w.postponed {
		say("updates from {peer} that are behind another rank's long one", origin)
	}
	if e := &w.access; e.kind == start && e.changing && e.heard < len(e.group) {
		say("Start, for the Post of {peer}", w.targets[e.group[e.heard]].peer)
	}
	if e := &w.exposure; e.kind == post && !w.heardAll(e, completesOf) {
		var signal *engine.Signal
		if w.awaitingOrigins > 0 {
			signal = &w.changed
		}
		d.Pending(signal, hang.Item{What: "an epoch that needs the Complete of {peer}", Comm: w.comm.Name(), Peer: w.targets[e.group[e.heard]].peer.Rank})
	}
}
