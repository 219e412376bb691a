//go:build unix

package testjob

import (
	"errors"
	"syscall"
)

// Stop freezes a rank, and returns when all its threads have stopped. On a
// system that cannot do this it skips the test.
func (p *Processes) Stop(rank int) {
	p.t.Helper()
	err := p.Process(rank).Signal(syscall.SIGSTOP)
	var status syscall.WaitStatus
	for err == nil && !status.Stopped() {
		if _, err = syscall.Wait4(p.Process(rank).Pid, &status, syscall.WUNTRACED, nil); errors.Is(err, syscall.EINTR) {
			err = nil
		}
	}
	if err != nil {
		p.t.Fatalf("stopping rank %d: %v", rank, err)
	}
}

// Continue undoes [Processes.Stop].
func (p *Processes) Continue(rank int) {
	p.t.Helper()
	if err := p.Process(rank).Signal(syscall.SIGCONT); err != nil {
		p.t.Fatalf("continuing rank %d: %v", rank, err)
	}
}
