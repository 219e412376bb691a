//go:build unix

package launch

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// sshWord, as the first argument, makes the test binary stand in for ssh.
const sshWord = "test-ssh"

func TestMain(m *testing.M) {
	if len(os.Args) > 5 && os.Args[1] == sshWord && os.Args[3] == "--" {
		// Unlike os.Exit, this skips the race detector's sleep.
		syscall.Exit(playSSH(os.Args[2], os.Args[4], strings.Join(os.Args[5:], " ")))
	}
	if len(os.Args) == 3 && os.Args[1] == rankWord {
		playRank(os.Args[2])
		syscall.Exit(0)
	}
	os.Exit(m.Run())
}

// playSSH runs a line as sshd would: in a session, folder and environment of its
// own, and behind pipes that close if this process dies. It appends its
// arguments to the file HOST.log in dir, and writes its id to HOST.pid.
func playSSH(dir, host, line string) int {
	log, err := os.OpenFile(filepath.Join(dir, host+".log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		panic(err)
	}
	fmt.Fprintln(log, os.Args[3:])
	if err := os.WriteFile(filepath.Join(dir, host+".pid"), []byte(strconv.Itoa(os.Getpid())), 0o600); err != nil {
		panic(err)
	}
	switch host {
	case "down":
		fmt.Fprint(os.Stderr, "ssh: connect to host down port 22: Connection refused\r\n")
		return 255
	case "mute":
		time.Sleep(patience)
	case "newer":
		line = "echo; echo " + agentGreeting + " 999 linux amd64; cat >/dev/null"
	}

	fmt.Print("Welcome to " + host)
	cmd := exec.Command("sh", "-c", line)
	cmd.Dir, cmd.SysProcAttr = dir, &syscall.SysProcAttr{Setsid: true}
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOST=" + host, "TMPDIR=" + filepath.Join(dir, "tmp"), "GORACE=atexit_sleep_ms=0"}
	cmd.Stdout, cmd.Stderr = struct{ io.Writer }{os.Stdout}, struct{ io.Writer }{os.Stderr}
	in, err := cmd.StdinPipe()
	if err != nil {
		panic(err)
	}
	go func() {
		_, _ = io.Copy(in, os.Stdin)
		in.Close()
	}()
	_ = cmd.Run()
	return cmd.ProcessState.ExitCode()
}

// across is like shell, with one rank on each of the named hosts. A rank finds
// its host's name in $HOST.
func across(t *testing.T, hosts, script string) Spec {
	t.Helper()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	names := strings.Fields(hosts)
	spec := shell(t, len(names), script)
	dir := spec.getenv("DIR")
	if err := os.Mkdir(filepath.Join(dir, "tmp"), 0o700); err != nil {
		t.Fatal(err)
	}
	spec.Env = append(spec.Env, "WEFT_IFACE=127.0.0.1")
	spec.Remote = &Remote{SSH: []string{self, sshWord, dir}, Agent: self}
	for _, name := range names {
		spec.Remote.Hosts = append(spec.Remote.Hosts, Login{Name: name})
	}
	return spec
}

// note returns a file that a rank or the stand-in for ssh wrote.
func note(t *testing.T, spec Spec, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(spec.getenv("DIR"), name))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func signalSSH(t *testing.T, spec Spec, host string, sig syscall.Signal) {
	t.Helper()
	if err := syscall.Kill(pidIn(t, note(t, spec, host+".pid")), sig); err != nil {
		t.Fatal(err)
	}
}

// eventually waits for something that a host does without telling the launcher.
func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("it never came about that %s", what)
		}
	}
}

// hostsAreClean reports whether the hosts' temporary folder is empty.
func hostsAreClean(spec Spec) bool {
	left, err := os.ReadDir(filepath.Join(spec.getenv("DIR"), "tmp"))
	return err == nil && len(left) == 0
}
