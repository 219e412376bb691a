package pt2pt

// A Membership is what a program holds of its rank's place in a job.
type Membership struct {
	world  *Comm
	detach func(blame int)
}

// Admit completes a rank's joining. Detach ends its connection to the launcher, if there is one,
// and names the rank whose end has made this one fail, if any.
func (ep *Endpoint) Admit(world *Comm, detach func(blame int)) *Membership {
	ep.membership = Membership{world, detach}
	return &ep.membership
}

// Membership returns what Admit did.
func (ep *Endpoint) Membership() *Membership { return &ep.membership }

// World returns the communicator of all the job's ranks.
func (m *Membership) World() *Comm { return m.world }

// Detach calls the function that Admit was given.
func (m *Membership) Detach(blame int) { m.detach(blame) }
