//go:build unix

package launch

import "syscall"

// A group is a process group, numbered after the child that leads it.
type group int

func (g group) signal(sig syscall.Signal) {
	_ = syscall.Kill(-int(g), sig) // It fails only if nobody is left to signal.
}

// empty must not be called before the leader has been waited for.
func (g group) empty() bool {
	// A launcher that is a container's first process inherits the orphans, and
	// they stay in the group until it reaps them.
	for pid := 1; pid > 0; {
		pid, _ = syscall.Wait4(-int(g), nil, syscall.WNOHANG, nil)
	}
	if syscall.Kill(-int(g), 0) != nil {
		return true
	}
	if !g.onlyZombies() {
		return false
	}
	g.signal(syscall.SIGKILL) // for a process that was born during the search
	return true
}

// detachedAttr puts the watchdog or ssh out of reach of the terminal, and of a
// signal to the launcher's own group.
func detachedAttr() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }
