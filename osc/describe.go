package osc

import (
	"fmt"

	"github.com/weft/weft/internal/engine"
)

// Describe implements rma.Client.
func (c *client) Describe(d *engine.Description) {
	w := (*window)(c)
	say := func(format string, rank int) {
		d.Pending(&w.changed, "%s, on a window of %d ranks", fmt.Sprintf(format, rank), len(w.targets))
	}
	for rank := range w.targets {
		switch t := &w.targets[rank]; {
		case t.hold.stage == awaited:
			say("Lock on rank %d", rank)
		case t.channel != nil && !t.channel.Finished(t.channel.Issued()):
			say("operations on rank %d", rank)
		case t.hold.stage == held && w.access.kind == locks:
			d.Pending(new(engine.Signal), "a lock that it holds on rank %d of a window", rank)
		}
	}
	for origin := range w.postponed {
		say("updates from rank %d, which wait for another rank's long one", w.comm.Group().Rank(origin.Rank))
	}
	if e := &w.access; e.kind == start && e.changing && e.heard < len(e.group) {
		say("Start, for the Post of rank %d", e.group[e.heard])
	}
	if e := &w.exposure; e.kind == post && !w.heardAll(e, completesOf) {
		say("a Post epoch, for the Complete of rank %d", e.group[e.heard])
	}
}
