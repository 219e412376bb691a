package testhost

import (
	"bytes"
	"crypto/rand"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/weft/weft/internal/test/testenv"
)

func TestHostsHaveTheirOwnNameAndMemoryAndNoWayOut(t *testing.T) {
	hosts, file := Hosts(t, 2), "/dev/shm/"+rand.Text()
	hosts[0].Shell("touch " + file)
	if _, err := os.Stat(file); err == nil {
		t.Errorf("the machine sees a host's %s", file)
	}
	for script, want := range map[string]string{
		"uname -n":                   "node1",
		"ls -A /dev/shm":             "",
		"getent hosts node0":         "198.18.0.1 node0",
		"ip route | cut -d ' ' -f 1": Subnet.String(),
		"ip -6 route show default":   "",
	} {
		if got := strings.Join(strings.Fields(hosts[1].Shell(script)), " "); got != want {
			t.Errorf("%s: got %q, want %q", script, got, want)
		}
	}
}

func TestHostsReachEachOther(t *testing.T) {
	testenv.Program(t, "bash")
	// Nothing listens, and only the other host can say so.
	Hosts(t, 2)[0].Start([]string{"LC_ALL=C"}, "bash", "-c", ": </dev/tcp/node1/7000").Failure("Connection refused")
}

func TestASignalReachesTheCommandItself(t *testing.T) {
	p := Hosts(t, 1)[0].Start([]string{"WORD=caught"}, "sh", "-c", `trap 'echo $WORD; exit 3' TERM; echo ready; read line`)
	p.Await("ready")
	p.Signal(syscall.SIGTERM)
	if state, output := p.Wait(); state.ExitCode() != 3 || !strings.Contains(output, "caught") {
		t.Errorf("it ended with %v, having printed %q", state, output)
	}
}

func TestADaemonEndsWithItsHost(t *testing.T) {
	testenv.Root(t)
	mark := rand.Text()
	running := func() bool {
		files, _ := filepath.Glob("/proc/[0-9]*/cmdline")
		for _, file := range files {
			if line, _ := os.ReadFile(file); bytes.Contains(line, []byte(mark)) {
				return true
			}
		}
		return false
	}
	t.Run("host", func(t *testing.T) {
		Hosts(t, 1)[0].Shell("(sleep 600; echo " + mark + ") &")
		if !running() {
			t.Error("the daemon did not start")
		}
	})
	if running() {
		t.Error("the daemon outlived its host")
	}
}
