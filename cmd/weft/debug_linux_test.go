package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/weft/weft/internal/test/testenv"
	"github.com/weft/weft/internal/test/testjob"
)

// debugHeat returns a terminal on which rank 1 of the heat example is at Delve's prompt.
func debugHeat(t *testing.T, steps string) (term terminal, launcher *os.Process, wait func() error) {
	if !testjob.Long() {
		t.Skip("it builds all of Go for a debugger; set WEFT_TEST_LONG=1")
	}
	testenv.Program(t, "dlv")
	term, device := openTerminal(t)
	ok(t, term.master.SetDeadline(time.Now().Add(5*patience)))
	ok(t, unix.IoctlSetWinsize(int(device.Fd()), unix.TIOCSWINSZ, &unix.Winsize{Row: 50, Col: 200}))
	cmd := exec.CommandContext(t.Context(), self(t), "run", "-n", "2", "--transport", "tcp", "--timeout", "10ms", "--debug", "1", "../../examples/heat", "-size", "8", "-steps", steps)
	cmd.Env = append(os.Environ(), envReexec+"=1", "TERM=xterm", "XDG_CONFIG_HOME="+t.TempDir(), "WEFT_PEER_TIMEOUT=100ms", "WEFT_JOIN_TIMEOUT=10ms")
	cmd.Stdin, cmd.Stdout, cmd.Stderr = device, device, device
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	ok(t, cmd.Start())
	term.expect("(dlv) ")
	return term, cmd.Process, cmd.Wait
}

// command waits for what Delve answers, and for its next prompt.
func (term terminal) command(line, answer string) {
	term.Helper()
	term.press(line + "\r")
	term.expect(answer)
	term.expect("(dlv) ")
}

func TestARankStopsAtABreakpointForLongerThanEveryTimeout(t *testing.T) {
	term, _, wait := debugHeat(t, "50")
	term.command("break main.gather", "Breakpoint 1 set")
	term.command("continue", "main.gather()")
	time.Sleep(time.Second)
	term.command("print g.comm.rank+41000", "41001")
	term.press("continue\r")
	term.expect("0 against a serial solve")
	term.press("exit\r")
	ok(t, wait())
}

func TestCtrlCHaltsTheDebuggedRankAndEndingTheJobEndsIt(t *testing.T) {
	for _, ending := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		steps := fmt.Sprint(2_000_000_000 + os.Getpid())
		running := func() (n int) {
			names, _ := filepath.Glob("/proc/[0-9]*/cmdline")
			for _, name := range names {
				if line, _ := os.ReadFile(name); strings.Contains(string(line), steps) {
					n++
				}
			}
			return n
		}
		term, launcher, wait := debugHeat(t, steps)
		term.command("trace main.solveWithMessages", "set at")
		term.press("continue\r")
		term.expect("main.solveWithMessages(")
		term.press("\x03")
		term.expect("(dlv) ")
		term.command("print 41000+2", "41002")
		if n := running(); n != 4 { // the launcher, Delve and the ranks
			t.Fatalf("%d processes are running", n)
		}
		ok(t, launcher.Signal(ending))
		_ = wait() // it reports the signal
		eventually(t, "every process has ended", func() bool { return running() == 0 })
	}
}

func TestDebuggingNeedsDelveAndARank(t *testing.T) {
	if status, _, stderr := runWeft(t, "run", "-n", "2", "--debug", "2", "sh"); status != 2 || !strings.Contains(stderr, "there is no rank 2") {
		t.Errorf("status %d: %s", status, stderr)
	}
	t.Setenv("PATH", t.TempDir())
	if status, _, stderr := runWeft(t, "run", "--debug", "0", "/bin/sh"); status != 127 || !strings.Contains(stderr, "needs Delve") {
		t.Errorf("status %d: %s", status, stderr)
	}
}

func TestAProfileIsMergedAfterATimeoutAndItsFolderCheckedFirst(t *testing.T) {
	status, stdout, stderr := runWeft(t, "run", "--profile", os.DevNull+"/p", "echo", "ran")
	if status != 1 || stdout != "" || !strings.Contains(stderr, os.DevNull) {
		t.Errorf("status %d: %s%s", status, stdout, stderr)
	}
	status, _, stderr = runWeft(t, "run", "-n", "1", "--profile", t.TempDir(), "--timeout", "10ms", "sleep", "60")
	if status != 124 || !strings.Contains(stderr, "no rank has joined a job and left a record") {
		t.Errorf("status %d: %s", status, stderr)
	}
}
