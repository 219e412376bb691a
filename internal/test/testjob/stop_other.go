//go:build !unix

package testjob

// Stop skips the test, as this system has no signal that freezes a process.
func (p *Processes) Stop(int) { p.t.Skip("cannot stop a process on this system") }

// Continue undoes [Processes.Stop].
func (p *Processes) Continue(int) {}
