package pt2pt

import (
	"context"

	"github.com/weft/weft/internal/elem"
)

// Probe waits for a message that a receive would get, and leaves it be.
func (c *Comm) Probe(ctx context.Context, src, tag int) (Status, error) {
	status, _, err := c.probe(ctx, probe, src, tag)
	return status, err
}

// Iprobe is Probe without the waiting.
func (c *Comm) Iprobe(src, tag int) (Status, bool, error) {
	return c.probe(context.Background(), iprobe, src, tag)
}

func (c *Comm) probe(ctx context.Context, v verb, src, tag int) (Status, bool, error) {
	if c == nil {
		return Status{}, false, ErrNil
	}
	ep := c.ep
	ep.Engine.Lock()
	defer ep.Engine.Unlock()
	ep.Engine.Poll()
	o := c.newOp(v, src, tag, elem.Raw(nil))
	span := o.beginCall()
	o.start(ctx, 0)
	if o.stage == probing {
		o.await(ctx)
	}
	span.End()
	found := o.stage == done
	status, err := o.collect()
	return status, found && err == nil, err
}

// look answers a probe from the messages that wait, or has it wait for one if it may.
func (o *op) look() {
	if m := o.ep.unexpected.earliest(o.node.Value.key); m != nil {
		o.describe(&m.label)
		o.observeFind(&m.label)
		o.finish(nil)
	} else if o.mayWait() {
		o.solicit()
		if o.verb == probe {
			o.stage = probing
			o.ep.probes.add(&o.node)
		}
	}
}

// answerProbes completes the probes that a newly waiting message fits.
func (ep *Endpoint) answerProbes(m *message) {
	for p := range patterns {
		v := m.envelope.blur(p)
		for o := ep.probes.oldest(v); o != nil; o = ep.probes.oldest(v) {
			ep.probes.remove(&o.node)
			o.describe(&m.label)
			o.observeFind(&m.label)
			o.finish(nil)
		}
	}
}
