package launch

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"syscall"
)

// StatusUsage is the exit status for a command line or spec that makes no sense.
const StatusUsage = 2

// The other statuses follow the shell's conventions and Go's.
const (
	statusFailed        = 1
	statusPanicked      = 2
	statusTimedOut      = 124 // as timeout(1) reports it
	statusNotExecutable = 126
	statusNotFound      = 127
	statusSignalBase    = 128
	statusHostLost      = 255 // as ssh itself reports it
	highestSignal       = 64
)

func signalStatus(sig syscall.Signal) int { return statusSignalBase + int(sig) }

// startStatus returns the status for a program that could not be started.
func startStatus(err error) int {
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, exec.ErrNotFound) {
		return statusNotFound
	}
	return statusNotExecutable
}

// An exit says how a rank's process ended. The zero value is a success.
type exit struct {
	rank   int
	status int            // as a shell would report it
	signal syscall.Signal // what killed the process, or 0
	host   string         // where it ran, in a job across hosts
	lost   bool           // the connection ended first, so the true status is unknown

	signalled bool // the status is that of a signal which the launcher had sent
}

func exitOf(rank int, state *os.ProcessState) exit {
	if state == nil { // The wait itself failed, so the status is lost.
		return exit{rank: rank, status: statusFailed}
	}
	if ws, ok := state.Sys().(syscall.WaitStatus); ok && ws.Signaled() {
		return exit{rank: rank, status: signalStatus(ws.Signal()), signal: ws.Signal()}
	}
	return exit{rank: rank, status: state.ExitCode()}
}

func (e exit) failed() bool { return e.status != 0 }

// blame grades how likely an exit is to be the cause of others at about the
// same time, rather than their effect. The order in which the launcher sees
// them does not tell: peers notice a death when its sockets close, which is
// before the system reports it, and long before a wrapping shell does. But a
// survivor nearly always reports its error with status 1, or else panics, and
// a peer's death sends it no signal.
func (e exit) blame() int {
	switch {
	case !e.failed():
		return 0
	case e.lost:
		return 5
	case e.status == statusFailed:
		return 1
	case e.status == statusPanicked:
		return 2
	case e.status <= statusSignalBase || e.status > statusSignalBase+highestSignal:
		return 3
	default:
		return 4
	}
}

// how completes a sentence whose subject is the process.
func (e exit) how() string {
	var where string
	if e.host != "" {
		where = " on host " + e.host
	}
	switch {
	case e.lost:
		return "was lost with host " + e.host
	case e.signal != 0:
		return fmt.Sprintf("was ended by signal %d (%v)%s", int(e.signal), e.signal, where)
	default:
		return fmt.Sprintf("exited with status %d%s", e.status, where)
	}
}

func (e exit) String() string { return fmt.Sprintf("rank %d %s", e.rank, e.how()) }
