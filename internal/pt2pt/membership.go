package pt2pt

import (
	"context"
	"sync/atomic"
)

// A Membership is what a program holds of its rank's place in a job.
type Membership struct {
	world    *Comm
	detach   func(blame int)
	reported atomic.Bool
}

// Admit completes a rank's joining. Detach ends its connection to the launcher, if there is one,
// and names the rank whose end has made this one fail, if any.
func (ep *Endpoint) Admit(world *Comm, detach func(blame int)) *Membership {
	ep.membership.world, ep.membership.detach = world, detach
	return &ep.membership
}

// Membership returns what Admit did.
func (ep *Endpoint) Membership() *Membership { return &ep.membership }

// World returns the communicator of all the job's ranks.
func (m *Membership) World() *Comm { return m.world }

// Report returns the rank's answer to its launcher. It may precede Admit. A final one is followed
// by the stopping of the job.
func (ep *Endpoint) Report(final bool) string {
	ep.Profile.SaveSamples()
	if final {
		ep.Engine.ExpectDeaths()
		ep.membership.reported.Store(true)
	}
	return ep.Engine.Describe().Encode()
}

// Reported tells whether the rank has given its final report.
func (m *Membership) Reported() bool { return m.reported.Load() }

// Leave closes the rank. Its error includes what checking has found.
func (m *Membership) Leave(ctx context.Context) error {
	ep := m.world.ep
	defer m.detach(Undefined)
	ep.Profile.Close()
	if ep.checker == nil {
		return ep.Engine.Close(ctx)
	}
	ep.checker.settle(ctx)
	if err := ep.Engine.Close(ctx); err != nil {
		return err
	}
	return ep.checker.err()
}

// Abandon precedes the end of a process that does not leave. It names to the launcher the rank
// whose end has made this one fail, unless that is Undefined.
func (m *Membership) Abandon(blame int) {
	m.world.ep.Profile.Close()
	if blame != Undefined {
		m.detach(blame)
	}
}
