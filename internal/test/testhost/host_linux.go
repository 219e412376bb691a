package testhost

import (
	"bufio"
	"errors"
	"io"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"github.com/weft/weft/internal/test/testenv"
)

// A Host is one machine of a Network.
type Host struct {
	Name string
	IP   netip.Addr // what eth0 was given

	t     testing.TB
	pid   string // of its first process, as the machine sees it
	names string // the file that it sees as /etc/hosts
}

// initScript is a host's first process. When that ends, the kernel kills the rest.
// An empty resolv.conf makes a query for an unknown name fail at once, on loopback.
const initScript = `exec 2>&1
mount -n -t proc proc /proc
mount -n -t tmpfs tmpfs /dev/shm
mount -n -t tmpfs -o mode=755 tmpfs /run
mount -n --bind "$2" /etc/hosts
if [ -e /etc/resolv.conf ]; then mount -n --bind /dev/null /etc/resolv.conf; fi
echo "$1" >/proc/sys/kernel/hostname
ip link set lo up
echo ready
cat >/dev/null
exit`

func boot(t testing.TB, name string) *Host {
	t.Helper()
	h := &Host{Name: name, t: t, names: filepath.Join(t.TempDir(), "hosts")}
	h.SetNames("")
	cmd := exec.Command("sh", "-ec", initScript, "init", name, h.names)
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:   syscall.CLONE_NEWNET | syscall.CLONE_NEWUTS | syscall.CLONE_NEWPID | syscall.CLONE_NEWIPC,
		Unshareflags: syscall.CLONE_NEWNS, // asked for here, it also keeps mounts from spreading to the machine
	}
	lifeline, errIn := cmd.StdinPipe()
	stdout, errOut := cmd.StdoutPipe()
	h.must(errors.Join(errIn, errOut))
	err := cmd.Start()
	if errors.Is(err, syscall.EPERM) {
		testenv.Missing(t, "the right to make namespaces")
	}
	h.must(err)
	t.Cleanup(func() {
		lifeline.Close()
		_ = cmd.Wait() // only a failure to start matters
	})
	report := bufio.NewReader(stdout)
	if line, _ := report.ReadString('\n'); line != "ready\n" {
		lifeline.Close()
		rest, _ := io.ReadAll(report)
		t.Fatalf("making the host %s: %s%s", name, line, rest)
	}
	h.pid = strconv.Itoa(cmd.Process.Pid)
	return h
}

// SetNames makes the host's /etc/hosts hold localhost and the given lines.
func (h *Host) SetNames(lines string) {
	h.t.Helper()
	h.must(os.WriteFile(h.names, []byte("127.0.0.1 localhost\n"+lines), 0o644))
}

// Shell runs a script that must succeed, and returns what it printed.
func (h *Host) Shell(script string) string {
	h.t.Helper()
	return h.Start(nil, "sh", "-ec", script).Success()
}

// runOnNetwork runs a command that shares only its network stack with the host.
func (h *Host) runOnNetwork(command ...string) {
	h.t.Helper()
	if output, err := exec.Command("nsenter", append([]string{"--target", h.pid, "--net"}, command...)...).CombinedOutput(); err != nil {
		h.t.Fatalf("on %s, %q: %v\n%s", h.Name, command, err, output)
	}
}

func (h *Host) must(err error) {
	h.t.Helper()
	if err != nil {
		h.t.Fatalf("on %s: %v", h.Name, err)
	}
}
