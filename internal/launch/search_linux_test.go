package launch

import (
	"bytes"
	"io"
	"os/exec"
	"strconv"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// sleeper starts a child in a group of its own, by way of dog.
func sleeper(t *testing.T, dog *watchdog) *exec.Cmd {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "sleep", "600")
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if _, err := dog.start(cmd); err != nil {
		t.Fatal(err)
	}
	return cmd
}

// killer sends a child SIGTERM and returns the signal that in fact ended it.
func killer(cmd *exec.Cmd) syscall.Signal {
	_ = cmd.Process.Signal(syscall.SIGTERM)
	_ = cmd.Wait()
	return exitOf(0, cmd.ProcessState).signal
}

func TestTheWatchdogFindsAChildWhoseNumberItNeverLearned(t *testing.T) {
	r, w := pipe(t)
	dog := &watchdog{orders: w}
	dog.tell(orderSweep, t.TempDir())
	released := sleeper(t, dog)
	dog.forget(group(released.Process.Pid))
	unannounced := sleeper(t, dog)
	w.Close()
	orders, err := io.ReadAll(r)
	if err != nil {
		t.Fatal(err)
	}

	// The launcher dies just before its last order.
	orders, cut := bytes.CutSuffix(orders, []byte(string(orderWatch)+strconv.Itoa(unannounced.Process.Pid)+"\x00"))
	if !cut {
		t.Fatalf("unexpected orders %q", orders)
	}
	runWatchdog(bytes.NewReader(orders))
	if sig := killer(unannounced); sig != syscall.SIGKILL {
		t.Errorf("the watchdog missed the child, which was %v", sig)
	}
	if sig := killer(released); sig != syscall.SIGTERM {
		t.Errorf("a process that the watchdog had released was %v", sig)
	}
}

func TestAnUnreapedProcessIsNoReasonToWait(t *testing.T) {
	cmd := sleeper(t, nil)
	defer killer(cmd)
	dog := group(cmd.Process.Pid)
	if dog.onlyZombies() {
		t.Error("a live process counts as dead")
	}
	dog.signal(syscall.SIGKILL)
	if err := unix.Waitid(unix.P_PID, cmd.Process.Pid, new(unix.Siginfo), unix.WEXITED|unix.WNOWAIT, nil); err != nil {
		t.Fatal(err)
	}
	if !dog.onlyZombies() {
		t.Error("a zombie counts as alive")
	}
}
