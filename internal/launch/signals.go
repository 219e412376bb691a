package launch

import (
	"os"
	"os/signal"
	"syscall"
)

// nameOfStop is the signalName of SIGSTOP, which not every system has.
const nameOfStop = "SIGSTOP"

// CatchSignals diverts the signals that concern a job to a channel for
// [Spec.Signals], until release is called. Meanwhile a closed output pipe is
// an error from Write and not the death of the launcher.
func CatchSignals() (signals <-chan os.Signal, release func()) {
	caught := make(chan os.Signal, 16)
	signal.Notify(caught, syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT)
	if !signal.Ignored(syscall.SIGHUP) { // Under nohup it has to stay ignored.
		signal.Notify(caught, syscall.SIGHUP)
	}
	for _, sig := range otherSignals() {
		signal.Notify(caught, sig)
	}

	// Ignoring SIGPIPE would do here, but the ranks would inherit that.
	unread := make(chan os.Signal, 1)
	signal.Notify(unread, syscall.SIGPIPE)
	return caught, func() {
		signal.Stop(caught)
		signal.Stop(unread)
	}
}

// endsJob reports whether a signal asks the job to end, and so starts the grace.
func endsJob(sig syscall.Signal) bool {
	return sig == syscall.SIGINT || sig == syscall.SIGTERM || sig == syscall.SIGHUP
}
