package main

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/weft/weft/internal/test/testenv"
)

// A terminal is the keyboard and screen of a pseudo-terminal.
type terminal struct {
	*testing.T
	master *os.File
}

func openTerminal(t *testing.T) (term terminal, device *os.File) {
	t.Helper()
	fd, err := unix.Open("/dev/ptmx", unix.O_RDWR|unix.O_NOCTTY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		testenv.Missing(t, "a pseudo-terminal")
	}
	master := os.NewFile(uintptr(fd), "/dev/ptmx")
	t.Cleanup(func() { master.Close() })
	ok(t, master.SetDeadline(time.Now().Add(patience)))
	ok(t, unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetUint32(fd, unix.TIOCGPTN)
	ok(t, err)
	device, err = os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	ok(t, err)
	t.Cleanup(func() { device.Close() })
	return terminal{t, master}, device
}

func (term terminal) press(keys string) {
	term.Helper()
	_, err := term.master.WriteString(keys)
	ok(term.T, err)
}

func (term terminal) expect(text string) {
	term.Helper()
	for screen, next := "", make([]byte, 1); !strings.HasSuffix(screen, text); screen += string(next) {
		if _, err := term.master.Read(next); err != nil {
			term.Fatalf("the screen shows %q without %q: %v", screen, text, err)
		}
	}
}

func TestRankZeroPromptsAndReadsAtATerminalUntilCtrlC(t *testing.T) {
	term, device := openTerminal(t)
	cmd := weftCommand(t, "run", "-n", "2", "--tag-output", "sh", "-c",
		`[ -t 0 ] || exec sleep 60; printf "name? "; read name; echo "hello $name"; read more`)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = device, device, device
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	ok(t, cmd.Start())
	term.expect("[0] name? ")
	term.press("Ada\n")
	term.expect("hello Ada")
	term.press("\x03")
	err := cmd.Wait()
	if cmd.ProcessState.ExitCode() != 130 {
		t.Fatalf("the launcher ended with %v, want status 130", err)
	}
}

func TestSuspendingTheLauncherSuspendsTheRanks(t *testing.T) {
	j := startIdleJob(t, underAShell, "idle")
	await := func(stopped bool) {
		for _, pid := range append(j.pids, j.launcher.Process.Pid) {
			eventually(t, fmt.Sprintf("process %d has stopped=%t", pid, stopped), func() bool {
				status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
				ok(t, err)
				return strings.Contains(string(status), "\nState:\tT") == stopped
			})
		}
	}
	ok(t, j.launcher.Process.Signal(syscall.SIGTSTP))
	await(true)
	ok(t, j.launcher.Process.Signal(syscall.SIGCONT))
	await(false)
	ok(t, j.launcher.Process.Signal(syscall.SIGTERM))
	j.wantStatus(143)
}

func TestAHangUpIsIgnoredUnderNohup(t *testing.T) {
	// The rank hangs up on both its launcher and itself.
	cmd := weftCommand(t, "run", "-n", "1", "sh", "-c", `kill -HUP $PPID $$; echo alive`)
	cmd.Path, cmd.Args = testenv.Program(t, "nohup"), append([]string{"nohup"}, cmd.Args...)
	if out, err := cmd.Output(); err != nil || string(out) != "alive\n" {
		t.Fatalf("got %q, %v", out, err)
	}
}
