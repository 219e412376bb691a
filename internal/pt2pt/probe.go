package pt2pt

import (
	"context"
	"slices"

	"github.com/weft/weft/internal/elem"
)

// Probe waits for a message that a receive would get, and leaves it be.
func (c *Comm) Probe(ctx context.Context, src, tag int) (Status, error) {
	status, _, err := c.probe(ctx, "Probe from", src, tag, true)
	return status, err
}

// Iprobe is Probe without the waiting.
func (c *Comm) Iprobe(src, tag int) (Status, bool, error) {
	return c.probe(context.Background(), "Iprobe from", src, tag, false)
}

func (c *Comm) probe(ctx context.Context, verb string, src, tag int, wait bool) (Status, bool, error) {
	if c == nil {
		return Status{}, false, ErrNil
	}
	a := args{verb: verb, comm: c, rank: src, tag: tag}
	if err := c.check(src, tag, elem.Byte, true); err != nil {
		return Status{}, false, a.wrap(err)
	}
	ep := c.ep
	ep.Engine.Lock()
	defer ep.Engine.Unlock()
	ep.Engine.Poll()
	o := c.seek(&a)
	if o.stage == starting {
		if m := ep.unexpected.earliest(o.envelope); m != nil {
			o.describe(&m.label)
			o.finish(nil)
		} else if o.mayWait() && wait {
			o.stage, ep.probes = probing, append(ep.probes, o)
			o.await(ctx)
		}
	}
	found := o.stage == done
	status, err := o.collect()
	return status, found && err == nil, err
}

// answerProbes completes the probes that a newly waiting message fits.
func (ep *Endpoint) answerProbes(m *message) {
	ep.probes = slices.DeleteFunc(ep.probes, func(o *op) bool {
		if m.envelope.blur(o.envelope.pattern()) != o.envelope {
			return false
		}
		o.describe(&m.label)
		o.finish(nil)
		return true
	})
}
