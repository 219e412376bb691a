package testhost

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/weft/weft/shm"

	"golang.org/x/sys/unix"
)

// patience bounds every wait, so that a hang fails under its test's name.
const patience = 2 * time.Minute

// A Process is a command that has been started on a host.
type Process struct {
	// Stdin leads to the command's standard input.
	Stdin io.WriteCloser

	host  *Host
	title string
	cmd   *exec.Cmd
	log   string // a file rather than a pipe, which a daemon would hold open
	ended chan struct{}
}

// Start starts a command in the test's folder, with env added to the test's
// environment. If it outlives the test it is killed.
func (h *Host) Start(env []string, command ...string) *Process {
	h.t.Helper()
	folder, err := os.Getwd()
	h.must(err)
	log, err := os.CreateTemp(filepath.Dir(h.names), "output")
	h.must(err)
	defer log.Close()

	enter := []string{"--target", h.pid, "--net", "--mount", "--uts", "--ipc", "env", "-C", folder}
	cmd := exec.Command("nsenter", append(enter, command...)...)
	if shm.DefaultDir() != "/dev/shm" { // the hosts share the temporary folder
		env = append([]string{"WEFT_SHM_DIR=/dev/shm"}, env...)
	}
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), env...), log, log
	p := &Process{host: h, title: fmt.Sprintf("%q on %s", command, h.Name), cmd: cmd, log: log.Name(), ended: make(chan struct{})}
	p.Stdin, err = cmd.StdinPipe()
	h.must(err)

	started := make(chan error)
	go func() {
		defer close(p.ended)
		err := h.startAmongProcesses(cmd)
		started <- err
		if err == nil {
			_ = cmd.Wait() // ProcessState keeps the result
		}
	}()
	h.must(<-started)
	h.t.Cleanup(func() {
		_ = cmd.Process.Kill() // it has usually ended
		<-p.ended
	})
	return p
}

// startAmongProcesses starts cmd in the host's PID namespace. Nsenter could only do
// that by forking, and signals would then reach it and not the command.
func (h *Host) startAmongProcesses(cmd *exec.Cmd) error {
	runtime.LockOSThread() // never unlocked, so that the changed thread runs nothing else
	namespace, err := os.Open("/proc/" + h.pid + "/ns/pid")
	if err != nil {
		return err
	}
	defer namespace.Close()
	if err := unix.Setns(int(namespace.Fd()), unix.CLONE_NEWPID); err != nil {
		return fmt.Errorf("entering its PID namespace: %w", err)
	}
	return cmd.Start()
}

// Signal sends a signal to the command itself.
func (p *Process) Signal(signal os.Signal) {
	p.host.t.Helper()
	p.host.must(p.cmd.Process.Signal(signal))
}

// Output returns what the command has printed so far, to either stream.
func (p *Process) Output() string {
	p.host.t.Helper()
	output, err := os.ReadFile(p.log)
	p.host.must(err)
	return string(output)
}

// Await waits until the command has printed text.
func (p *Process) Await(text string) {
	p.host.t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(2 * time.Millisecond) {
		over := p.Ended() || time.Now().After(deadline)
		output := p.Output()
		if strings.Contains(output, text) {
			return
		}
		if over {
			p.host.t.Fatalf("%s never printed %q:\n%s", p.title, text, output)
		}
	}
}

// Ended reports whether the command has ended.
func (p *Process) Ended() bool {
	select {
	case <-p.ended:
		return true
	default:
		return false
	}
}

// Wait waits for the command to end, and returns how it did and what it printed.
func (p *Process) Wait() (*os.ProcessState, string) {
	p.host.t.Helper()
	select {
	case <-p.ended:
	case <-time.After(patience):
		p.host.t.Fatalf("%s did not end within %v:\n%s", p.title, patience, p.Output())
	}
	return p.cmd.ProcessState, p.Output()
}

// Success waits for a command that must succeed, and returns what it printed.
func (p *Process) Success() string {
	p.host.t.Helper()
	state, output := p.Wait()
	if !state.Success() {
		p.host.t.Fatalf("%s ended with %v:\n%s", p.title, state, output)
	}
	return output
}

// Failure waits for a command that must fail and print each of the texts.
func (p *Process) Failure(texts ...string) {
	p.host.t.Helper()
	state, output := p.Wait()
	if state.Success() {
		p.host.t.Fatalf("%s succeeded:\n%s", p.title, output)
	}
	for _, text := range texts {
		if !strings.Contains(output, text) {
			p.host.t.Errorf("%s failed without saying %q:\n%s", p.title, text, output)
		}
	}
}
