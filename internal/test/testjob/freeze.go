package testjob

// Freeze stops a rank from when every rank has called [Rank.AwaitFreeze] until one calls [Rank.Thaw].
func (p *Processes) Freeze(rank int) {
	p.t.Helper()
	for waiting := range p.ranks {
		p.Await("awaits the freeze", waiting)
	}
	p.Stop(rank)
	p.Signal("frozen")
	p.Await("thaw")
	p.Continue(rank)
}

// AwaitFreeze returns once [Processes.Freeze] has stopped its rank. On that rank it returns after the thaw.
func (r *Rank) AwaitFreeze() {
	r.Signal("awaits the freeze", r.ID)
	r.Await("frozen")
}

// Thaw ends [Processes.Freeze].
func (r *Rank) Thaw() { r.Signal("thaw") }
