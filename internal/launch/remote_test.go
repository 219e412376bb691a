//go:build unix

package launch

import (
	"crypto/rand"
	"encoding/gob"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/weft/weft/internal/test/testjob"
)

func TestEachHostGetsOneConnectionAndNoSecretOnIt(t *testing.T) {
	spec := across(t, "a b a", `echo $WEFT_RANK/$WEFT_SIZE $HOST; echo $WEFT_SECRET $WEFT_ROOT >&2`)
	spec.TagOutput = true
	r := run(t, spec)
	r.want(t, 0)
	wantLines(t, r.stdout, "[0] 0/3 a", "[1] 1/3 b", "[2] 2/3 a")
	words := strings.Fields(r.stderr)
	shared := words[1] + " " + words[2]
	wantLines(t, r.stderr, "[0] "+shared, "[1] "+shared, "[2] "+shared)
	for _, host := range []string{"a", "b"} {
		if log := note(t, spec, host+".log"); strings.Count(log, "\n") != 1 || strings.Contains(log, words[1]) {
			t.Errorf("ssh was run for %s as %q", host, log)
		}
	}
}

func TestArgumentsVariablesAndTheFolderReachAHostUnchanged(t *testing.T) {
	t.Setenv("WEFT_LOG", "info")
	t.Setenv("WEFT_SECRET_FILE", "another job's")
	t.Setenv("UNCHOSEN", "here only")
	dir := filepath.Join(t.TempDir(), "it's $a folder")
	if err := os.Mkdir(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	t.Chdir(dir)
	args := []string{"a b", "", `'"`, "$HOME `id` *", "-n", "two\nlines", "\xff\\"}
	spec := across(t, "a", `printf '<%s>' "$@" "$CHOSEN" "$WEFT_LOG" "$WEFT_SECRET_FILE$UNCHOSEN" "$PWD"`)
	spec.Args = append(append(spec.Args, "sh"), args...)
	spec.Remote.Env = []string{"CHOSEN=x=$y 'z'"}
	r := run(t, spec)
	r.want(t, 0)
	if want := "<" + strings.Join(append(args, "x=$y 'z'", "info", "", dir), "><") + ">"; r.stdout != want {
		t.Fatalf("got %q, want %q", r.stdout, want)
	}
}

func TestInputLargerThanTheWindowComesBackByteForByte(t *testing.T) {
	data := make([]byte, 2*windowUnits*unitBytes)
	_, _ = rand.Read(data)
	spec := across(t, "a b", "exec cat")
	in, w := pipe(t)
	spec.Stdin = in
	go func() {
		_, _ = w.Write(data)
		w.Close()
	}()
	r := run(t, spec)
	r.want(t, 0)
	if r.stdout != string(data) {
		t.Fatalf("the %d bytes that came back are not the %d sent", len(r.stdout), len(data))
	}
}

func TestLongLinesOfDifferentHostsDoNotMix(t *testing.T) {
	spec := across(t, "a b", `head -c 3000000 /dev/zero | tr '\0' $HOST`)
	spec.TagOutput = true
	r := run(t, spec)
	r.want(t, 0)
	wantLines(t, r.stdout, "[0] "+strings.Repeat("a", 3e6), "[1] "+strings.Repeat("b", 3e6))
}

func TestAFailureStopsTheRanksOfOtherHosts(t *testing.T) {
	r := run(t, across(t, "a b", `
		[ $HOST = b ] && { await up; echo last words >&2; exit 7; }
		trap 'echo stopped; exit 9' TERM
		: >"$DIR/up"
		while :; do sleep 0.01 & wait; done`))
	r.want(t, 7)
	if want := "last words\nweft: the job failed because rank 1 exited with status 7 on host b\n"; r.stderr != want || r.stdout != "stopped\n" {
		t.Errorf("stdout is %q and stderr %q", r.stdout, r.stderr)
	}
}

func TestSignalsOvertakeOutputThatNobodyReads(t *testing.T) {
	spec := across(t, "a", `trap ': >"$DIR/usr1"' USR1; (trap '' USR1; exec yes) & while :; do wait; done`)
	signals := make(chan os.Signal, 1)
	spec.Signals, spec.Grace = signals, 100*time.Millisecond
	next := watch(t, &spec)
	wait := begin(t, spec)
	next(1)
	signals <- syscall.SIGUSR1
	eventually(t, "the rank got SIGUSR1", func() bool {
		_, err := os.Stat(spec.getenv("DIR") + "/usr1")
		return err == nil
	})
	signals <- syscall.SIGTERM
	wait().want(t, 143)
}

func TestAClosedPipeEndsRanksOnOtherHostsQuietly(t *testing.T) {
	spec := across(t, "a", "exec yes")
	out, w := pipe(t)
	out.Close()
	spec.Stdout = w
	r := run(t, spec)
	r.want(t, signalStatus(syscall.SIGPIPE))
	wantLines(t, r.stderr, "")
}

// shipScript makes the job's program a file that has to be sent, to an agent
// that is sent too.
func shipScript(t *testing.T, spec *Spec) {
	t.Helper()
	spec.Program = filepath.Join(t.TempDir(), "script")
	if err := os.WriteFile(spec.Program, []byte("#!/bin/sh\n"+spec.Args[1]), 0o700); err != nil {
		t.Fatal(err)
	}
	spec.Args, spec.Remote.Agent, spec.Remote.Ship = nil, "", true
}

func TestALostConnectionEndsThatHostsRanksAndRemovesItsFiles(t *testing.T) {
	spec := across(t, "a b", `[ $HOST = a ] && { await go; echo finished; exit; }; echo $$; exec sleep 600`)
	shipScript(t, &spec)
	t.Setenv("PATH", pathWithoutGo(t)) // so the agent is this executable
	spec.KeepGoing = true
	next := watch(t, &spec)
	wait := begin(t, spec)
	rank := pidIn(t, next(1))
	if hostsAreClean(spec) {
		t.Fatal("nothing was shipped")
	}
	signalSSH(t, spec, "b", syscall.SIGKILL)
	eventually(t, "the rank ended", func() bool { return syscall.Kill(rank, 0) != nil })
	if err := os.WriteFile(spec.getenv("DIR")+"/go", nil, 0o600); err != nil {
		t.Fatal(err)
	}
	wantLines(t, next(1), "finished")
	r := wait()
	r.want(t, statusHostLost)
	wantLines(t, r.stderr,
		"weft: lost host b: "+spec.Remote.SSH[0]+" was ended by signal 9 (killed)",
		"weft: rank 1 was lost with host b",
		"weft: the job failed because rank 1 was lost with host b")
	eventually(t, "the files were removed", func() bool { return hostsAreClean(spec) })
}

// pathWithoutGo returns a folder with just the commands that these tests' hosts need.
func pathWithoutGo(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	for _, name := range strings.Fields("sh uname mkdir head wc chmod rm sleep") {
		path, err := exec.LookPath(name)
		if err == nil {
			err = os.Symlink(path, filepath.Join(dir, name))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestNoRankStartsUnlessEveryHostCan(t *testing.T) {
	for _, c := range []struct {
		hosts  string
		change func(*Spec)
		status int
		want   string
	}{
		{"a mute down", nil, 255, "host down: %s exited with status 255: ssh: connect to host down port 22: Connection refused"},
		{"mute", func(s *Spec) { s.beat = time.Millisecond }, 255, "host mute: it said nothing for 12ms"},
		{"a newer", nil, 255, "host newer: its weft speaks protocol 999, and this one 3"},
		{"a", func(s *Spec) { s.Remote.Agent = "/absent/it's weft" }, 255, "or use --ship"},
		{"a", func(s *Spec) { s.Remote.SSH = []string{"/absent/ssh"} }, 255, "cannot reach host a: "},
		{"a", func(s *Spec) { s.Remote.Dir = "/absent" }, 1, "host a: cannot enter the working folder /absent: no such file"},
		{"a", func(s *Spec) { s.Program = "./absent" }, 127, "host a: cannot run ./absent: "},
		{"a", func(s *Spec) { s.Remote.Env = []string{"WEFT_PORTS=many"} }, 1, `host a: WEFT_PORTS is "many"`},
		{"-oProxyCommand=x", nil, 2, "is not a host's name"},
	} {
		spec := across(t, c.hosts, "echo started")
		want := strings.Replace(c.want, "%s", spec.Remote.SSH[0], 1)
		if c.change != nil {
			c.change(&spec)
		}
		if r := run(t, spec); r.status != c.status || !strings.Contains(fmt.Sprint(r.err), want) || r.stdout != "" {
			t.Errorf("got %+v, %v; want status %d and %q", r, r.err, c.status, want)
		}
	}
}

func TestAnInterruptEndsTheWaitForAHost(t *testing.T) {
	spec := across(t, "a mute", "echo started")
	signals := make(chan os.Signal, 1)
	spec.Signals = signals
	signals <- syscall.SIGINT
	run(t, spec).want(t, 130)
}

func TestAnAgentLeavesALauncherThatIsForeignOrSilent(t *testing.T) {
	for want, d := range map[string]description{
		"the launcher speaks protocol 999":            {Version: 999},
		"lost the launcher: it said nothing for 12ms": {Version: protocolVersion, Size: 1, Ranks: []int{0}, Apps: []App{{Ranks: 1}}, Beat: time.Millisecond},
	} {
		in, w := pipe(t)
		d.Env = []string{"WEFT_SHM_DIR=" + t.TempDir()}
		if err := gob.NewEncoder(w).Encode(message{Kind: kindDescribe, Job: &d}); err != nil {
			t.Fatal(err)
		}
		cmd := exec.CommandContext(t.Context(), os.Args[0], agentFlag)
		cmd.Stdin = in
		if out, err := cmd.CombinedOutput(); err == nil || !strings.Contains(string(out), want) {
			t.Errorf("got %q, %v; want %q", out, err, want)
		}
	}
}

func TestSourceIsBuiltHereAndLeavesNothingOnTheHosts(t *testing.T) {
	for name, ship := range map[string]bool{"installed agent": false, "shipped agent": true} {
		t.Run(name, func(t *testing.T) {
			if ship && !testjob.Long() {
				t.Skip("building the agent may mean compiling the standard library again, without cgo")
			}
			spec := across(t, "a b", "")
			spec.Program, spec.TagOutput = filepath.Join(t.TempDir(), "hello.go"), true
			if err := os.WriteFile(spec.Program, []byte(`package main; func main() { println("hello") }`), 0o600); err != nil {
				t.Fatal(err)
			}
			if ship {
				spec.Remote.Agent, spec.Remote.Ship = "", true
			}
			var stderr strings.Builder
			spec.Stderr = &stderr
			status, err := Run(t.Context(), spec) // No patience is sure to outlast a compiler.
			result{status: status, err: err, stderr: stderr.String()}.want(t, 0)
			wantLines(t, stderr.String(), "[0] hello", "[1] hello")
			if !hostsAreClean(spec) {
				t.Error("files are left on the hosts")
			}
		})
	}
}

func TestUnameGivesTheSystemToBuildFor(t *testing.T) {
	for uname, want := range map[string]string{
		"Linux x86_64":      "GOOS=linux GOARCH=amd64 CGO_ENABLED=0",
		"Darwin arm64":      "GOOS=darwin GOARCH=arm64 CGO_ENABLED=0",
		"Linux armv6l":      "GOOS=linux GOARCH=arm CGO_ENABLED=0 GOARM=6",
		"MINGW64_NT x86_64": "",
		"Linux vax":         "",
		"":                  "",
	} {
		s, err := parseSystem(strings.Fields(uname))
		if got := strings.Join(s.buildEnv(""), " "); got != want || (err == nil) != (want != "") {
			t.Errorf("%q gives %q, %v; want %q", uname, got, err, want)
		}
	}
}
