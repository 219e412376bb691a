package launch

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"syscall"

	"github.com/weft/weft/internal/bootstrap/settings"
)

// One rank may run under Delve, which then has the launcher's input and its interrupts.

func (s *Spec) isDebugged(rank int) bool { return s.Debug && rank == s.InputRank }

// debugEnv lets the other ranks wait for as long as a person likes, and keeps their
// warnings about that off the screen.
func (s *Spec) debugEnv() []string {
	env := []string{settings.EnvPeerTimeout + "=0", settings.EnvJoinTimeout + "=0"}
	if s.getenv(settings.EnvLog) == "" {
		env = append(env, settings.EnvLog+"=error")
	}
	return env
}

func findDebugger() error {
	if _, err := exec.LookPath("dlv"); err != nil {
		return fmt.Errorf("--debug needs Delve's dlv in the PATH: %w", rootCause(err))
	}
	return nil
}

// command returns that which runs a rank.
func (s *Spec) command(rank int, executable string, args []string) *exec.Cmd {
	if !s.isDebugged(rank) {
		return exec.Command(executable, args...)
	}
	return exec.Command("dlv", slices.Concat([]string{"exec", "--allow-non-terminal-interactive=true", executable, "--"}, args)...)
}

// debugTerminal returns the launcher's output if Delve should write to it directly, as it must to
// edit lines, or nil.
func (j *job) debugTerminal() *os.File {
	if f, ok := j.Stdout.(*os.File); ok && isTerminal(f) && j.Stdin != nil && isTerminal(j.Stdin) {
		return f
	}
	return nil
}

// A remoteDebugger is the debugged rank on its host.
type remoteDebugger struct{ host *host }

func (d remoteDebugger) signal(syscall.Signal) { d.host.link.send(message{Kind: kindInterrupt}) }

// interruptDebugger has Delve halt its rank, and reports false if there is no Delve to do that.
func (c *processSet) interruptDebugger() bool {
	if _, ended := c.ended[c.job.InputRank]; ended || c.debugger == nil {
		return false
	}
	c.debugger.signal(syscall.SIGINT)
	return true
}
