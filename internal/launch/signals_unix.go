//go:build unix

package launch

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// otherSignals lists the signals that are passed on without ending the job.
func otherSignals() []os.Signal {
	return []os.Signal{syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGTSTP, syscall.SIGCONT}
}

// signalName spells a signal for another host, whose numbers may differ.
func signalName(sig syscall.Signal) string { return unix.SignalName(sig) }

// signalNamed undoes signalName, and returns 0 for a name unknown here.
func signalNamed(name string) syscall.Signal { return unix.SignalNum(name) }

// relay uses send to give the ranks the effect that sig would have had if they
// shared the launcher's process group.
func relay(sig syscall.Signal, send func(syscall.Signal)) {
	switch {
	case sig == syscall.SIGTSTP:
		// A process in a session of its own would discard SIGTSTP. The launcher
		// stops too, which is what gives the shell its prompt back.
		send(syscall.SIGSTOP)
		_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP)
	case endsJob(sig):
		send(sig)
		send(syscall.SIGCONT) // A stopped rank could not act on it.
	default:
		send(sig)
	}
}
