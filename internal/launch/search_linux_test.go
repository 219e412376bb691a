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

// sleeper starts a child in a group of its own, by way of g.
func sleeper(t *testing.T, g *guard) *exec.Cmd {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "sleep", "600")
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if _, err := g.start(cmd); err != nil {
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

func TestTheGuardFindsAChildWhoseNumberItNeverLearned(t *testing.T) {
	r, w := pipe(t)
	g := &guard{orders: w}
	g.tell(orderSweep, t.TempDir())
	released := sleeper(t, g)
	g.forget(group(released.Process.Pid))
	unannounced := sleeper(t, g)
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
	standGuard(bytes.NewReader(orders))
	if sig := killer(unannounced); sig != syscall.SIGKILL {
		t.Errorf("the guard missed the child, which was %v", sig)
	}
	if sig := killer(released); sig != syscall.SIGTERM {
		t.Errorf("a process that the guard had released was %v", sig)
	}
}

func TestAnUnreapedProcessIsNoReasonToWait(t *testing.T) {
	cmd := sleeper(t, nil)
	defer killer(cmd)
	g := group(cmd.Process.Pid)
	if g.onlyZombies() {
		t.Error("a live process counts as dead")
	}
	g.signal(syscall.SIGKILL)
	if err := unix.Waitid(unix.P_PID, cmd.Process.Pid, new(unix.Siginfo), unix.WEXITED|unix.WNOWAIT, nil); err != nil {
		t.Fatal(err)
	}
	if !g.onlyZombies() {
		t.Error("a zombie counts as alive")
	}
}
