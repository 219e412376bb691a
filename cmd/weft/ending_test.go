//go:build unix

package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// The ways to start a rank, as a script that is given its command line.
const (
	directly     = `exec "$@"`
	underAShell  = `"$@"; exit $?`
	inBackground = `"$@" & until [ -e "$WEFT_SHM_DIR.release" ]; do sleep 0.01; done`
)

// An idleJob is a launcher whose two ranks are up and waiting.
type idleJob struct {
	*testing.T
	launcher *exec.Cmd
	dir      string     // the shared-memory folder
	pids     []int      // of the ranks, in no order
	conns    []net.Conn // to the ranks
}

func startIdleJob(t *testing.T, script, role string) *idleJob {
	t.Helper()
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	ok(t, err)
	defer listener.Close()
	ok(t, listener.SetDeadline(time.Now().Add(patience)))

	j := &idleJob{T: t, dir: t.TempDir()}
	j.launcher = weftCommand(t, "run", "-n", "2", "sh", "-c", script, "sh", self(t), rankWord, role, listener.Addr().String())
	j.launcher.Env = append(j.launcher.Env, "WEFT_SHM_DIR="+j.dir)
	j.launcher.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	stdout, err := j.launcher.StdoutPipe()
	ok(t, err)
	stderr, err := os.Create(j.dir + ".stderr")
	ok(t, err)
	defer stderr.Close()
	j.launcher.Stderr = stderr
	ok(t, j.launcher.Start())

	for lines := bufio.NewReader(stdout); len(j.pids) < 2; {
		var pid int
		_, err := fmt.Fscanf(lines, "up %d\n", &pid)
		ok(t, err)
		conn, err := listener.Accept()
		ok(t, err)
		t.Cleanup(func() { conn.Close() }) // A rank that has survived ends on this.
		ok(t, conn.SetDeadline(time.Now().Add(patience)))
		j.pids, j.conns = append(j.pids, pid), append(j.conns, conn)
	}
	if isEmpty(t, j.dir) {
		t.Fatal("the ranks made no file to be swept")
	}
	return j
}

func (j *idleJob) wantStatus(want int) {
	j.Helper()
	err := j.launcher.Wait()
	if got := j.launcher.ProcessState.ExitCode(); got != want {
		j.Errorf("the launcher ended with %v, want status %d", err, want)
	}
}

func (j *idleJob) wantRanksGone() {
	j.Helper()
	for _, conn := range j.conns {
		if _, err := conn.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
			j.Errorf("a rank is still there: %v", err)
		}
	}
}

func (j *idleJob) wantNothingLeft() {
	j.Helper()
	if !isEmpty(j.T, j.dir) {
		j.Error("a segment outlived the launcher")
	}
	j.wantRanksGone()
}

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func isEmpty(t *testing.T, dir string) bool {
	t.Helper()
	entries, err := os.ReadDir(dir)
	ok(t, err)
	return len(entries) == 0
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting until " + what)
		}
	}
}

func forEachScript(t *testing.T, test func(t *testing.T, script string)) {
	t.Parallel()
	t.Run("directly", func(t *testing.T) { test(t, directly) })
	t.Run("under a shell", func(t *testing.T) { test(t, underAShell) })
}

func TestASignalEndsTheJobAndLeavesNothing(t *testing.T) {
	forEachScript(t, func(t *testing.T, script string) {
		for _, sig := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
			j := startIdleJob(t, script, "idle")
			ok(t, j.launcher.Process.Signal(sig))
			j.wantStatus(128 + int(sig))
			j.wantNothingLeft()
		}
	})
}

func TestAKilledRankEndsTheJobAndLeavesNothing(t *testing.T) {
	forEachScript(t, func(t *testing.T, script string) {
		j := startIdleJob(t, script, "idle")
		ok(t, syscall.Kill(j.pids[0], syscall.SIGKILL))
		j.wantStatus(137)
		j.wantNothingLeft()
	})
}

func TestAKilledLauncherLeavesNothing(t *testing.T) {
	forEachScript(t, func(t *testing.T, script string) {
		for _, role := range []string{"deaf", "barrier"} {
			j := startIdleJob(t, script, role)
			// Its whole group goes, as with "kill -9 %1".
			ok(t, syscall.Kill(-j.launcher.Process.Pid, syscall.SIGKILL))
			j.wantStatus(-1)
			j.wantRanksGone()
			eventually(t, "the segments are swept", func() bool { return isEmpty(t, j.dir) })
		}
	})
}

func TestSIGQUITEndsNeitherTheLauncherNorARank(t *testing.T) {
	t.Parallel()
	j := startIdleJob(t, directly, "barrier")
	ok(t, j.launcher.Process.Signal(syscall.SIGQUIT))
	eventually(t, "the launcher reports", func() bool {
		text, err := os.ReadFile(j.dir + ".stderr")
		return err == nil && strings.Contains(string(text), " outside weft, at rank_test.go:")
	})
	ok(t, j.launcher.Process.Signal(syscall.SIGTERM))
	j.wantStatus(143)
	j.wantNothingLeft()
}

func TestATimeoutEndsTheJobAndLeavesNothing(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	// The file is named as a segment is, and no live process holds it.
	status, _, stderr := runWeft(t, "run", "-n", "2", "--timeout", "300ms", "-x", "WEFT_SHM_DIR="+dir,
		"sh", "-c", `: >"$WEFT_SHM_DIR/weft-A.seg"; sleep 600; :`)
	if status != 124 || !strings.Contains(stderr, "weft: ranks 0, 1 have not called Init, or have left") || !isEmpty(t, dir) {
		t.Fatalf("status %d, stderr %q", status, stderr)
	}
}

func TestALauncherShortOfDescriptorsSaysSoAndLeavesNothing(t *testing.T) {
	t.Parallel()
	const fewest, enough = 12, 48
	for limit := fewest; limit <= enough; limit += 3 {
		dir := t.TempDir()
		cmd := weftCommand(t, "run", "-n", "4", self(t), rankWord, "join")
		cmd.Path, cmd.Args = "/bin/sh", append([]string{"sh", "-c", fmt.Sprintf(`ulimit -n %d; exec "$@"`, limit), "sh"}, cmd.Args...)
		cmd.Env = append(cmd.Env, "WEFT_SHM_DIR="+dir)
		output, err := cmd.CombinedOutput()
		explained := cmd.ProcessState.Exited() && strings.Contains(string(output), "too many open files")
		if err != nil && (limit == enough || !explained) || err == nil && limit == fewest || !isEmpty(t, dir) {
			t.Errorf("with a limit of %d: %v\n%s", limit, err, output)
		}
	}
}

func TestACommandThatIgnoresTheSignalIsKilledAfterItsShell(t *testing.T) {
	t.Parallel()
	j := startIdleJob(t, underAShell, "deaf")
	ok(t, j.launcher.Process.Signal(syscall.SIGTERM))
	j.wantStatus(143)
	j.wantNothingLeft()
}

func TestWhatASuccessfulRankLeftRunningIsKilled(t *testing.T) {
	t.Parallel()
	j := startIdleJob(t, inBackground, "idle")
	ok(t, os.WriteFile(j.dir+".release", nil, 0o600))
	j.wantStatus(0)
	j.wantNothingLeft()
}

func TestALauncherKilledWhileBuildingLeavesNothing(t *testing.T) {
	t.Parallel()
	// This go command makes a temporary file and never finishes.
	bin, tmp := t.TempDir(), t.TempDir()
	script := "#!/bin/sh\n: >\"$GOTMPDIR/work\"\nsleep 60 &\necho building\nwait\n"
	write := exec.Command("sh", "-c", `printf %s "$1" >"$2" && chmod +x "$2"`, "sh", script, filepath.Join(bin, "go"))
	ok(t, write.Run()) // Written here, a parallel test's fork could keep it busy.

	cmd := weftCommand(t, "run", ".")
	cmd.Env = append(cmd.Env, "PATH="+bin+":"+os.Getenv("PATH"), "TMPDIR="+tmp, "GOTMPDIR=", "WEFT_SHM_DIR="+t.TempDir())
	stderr, err := cmd.StderrPipe()
	ok(t, err)
	ok(t, cmd.Start())
	_, err = fmt.Fscanf(stderr, "building\n")
	ok(t, err)
	if isEmpty(t, tmp) {
		t.Fatal("the build has no folder")
	}
	ok(t, cmd.Process.Kill())
	_ = cmd.Wait()
	eventually(t, "the build's folder is removed", func() bool { return isEmpty(t, tmp) })
}

func TestAClosedOutputPipeEndsTheJobAsInAPipeline(t *testing.T) {
	t.Parallel()
	cmd := weftCommand(t, "run", "-n", "3", self(t), rankWord, "chatter")
	var stderr strings.Builder
	cmd.Stderr = &stderr
	stdout, err := cmd.StdoutPipe()
	ok(t, err)
	ok(t, cmd.Start())
	_, err = fmt.Fscanf(stdout, "more\n")
	ok(t, err)
	stdout.Close()
	// A launcher that died of the signal itself would have no status.
	err = cmd.Wait()
	if cmd.ProcessState.ExitCode() != 141 || stderr.Len() > 0 {
		t.Fatalf("the launcher ended with %v and said %q", err, stderr.String())
	}
}
