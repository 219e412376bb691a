package platforms

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weft/weft/internal/test/testenv"
	"github.com/weft/weft/internal/test/testjob"
)

const (
	module = "github.com/weft/weft"

	// patience bounds every command. The first build for a target is the slowest.
	patience = 10 * time.Minute
)

var (
	checkout string // the module's folder
	binaries string // holds what build has made, for all tests to share
)

func TestMain(m *testing.M) {
	var err error
	if checkout, err = filepath.Abs("../../.."); err == nil {
		binaries, err = os.MkdirTemp("", "weft-ports-")
	}
	if err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(binaries) }()
	m.Run()
}

// A target is something to build for and a way to run the result.
type target struct {
	os, arch string
	tags     string
	runner   string   // the script in .ci that runs its programs, if they need one
	programs []string // what that script needs
}

var (
	amd64    = target{os: "linux", arch: "amd64"}
	portable = target{os: "linux", arch: "amd64", tags: "weft_portable"}
	i386     = target{os: "linux", arch: "386"}
	arm64    = target{os: "linux", arch: "arm64", runner: "qemu", programs: []string{"qemu-aarch64-static"}}
	arm      = target{os: "linux", arch: "arm", runner: "qemu", programs: []string{"qemu-arm-static"}}
	s390x    = target{os: "linux", arch: "s390x", runner: "qemu", programs: []string{"qemu-s390x-static"}}
	windows  = target{os: "windows", arch: "amd64", runner: "wine", programs: []string{"wine", "x86_64-w64-mingw32-ld"}}
)

func (g target) String() string { return strings.TrimSuffix(g.os+"-"+g.arch+"-"+g.tags, "-") }

// need ends the test unless this machine can run the target's programs.
func (g target) need(t *testing.T) {
	t.Helper()
	if runtime.GOARCH != "amd64" {
		testenv.Missing(t, "an amd64 processor")
	}
	for _, name := range g.programs {
		testenv.Program(t, name)
	}
}

// prefix returns the words that run a program of the target, children included.
func (g target) prefix(t *testing.T) []string {
	t.Helper()
	g.need(t)
	if g.runner == "" {
		return nil
	}
	script := filepath.Join(checkout, ".ci", g.runner)
	if g.runner == "qemu" && command(t, "bash", script, "true").Run() != nil {
		testenv.Missing(t, "binfmt_misc in a user namespace")
	}
	return []string{"bash", script} // A module's download keeps no execute bits.
}

// command returns a command that runs a program of the target.
func (g target) command(t *testing.T, words ...string) *exec.Cmd {
	t.Helper()
	return command(t, append(g.prefix(t), words...)...)
}

// goCommand returns a go command that builds for the target.
func (g target) goCommand(t *testing.T, verb string, args ...string) *exec.Cmd {
	cmd := command(t, append([]string{"go", verb, "-tags=" + g.tags}, args...)...)
	cmd.Dir = checkout
	cmd.Env = append(cmd.Env, "CGO_ENABLED=0", "GOOS="+g.os, "GOARCH="+g.arch)
	return cmd
}

// build returns the executable of one of the module's packages.
func (g target) build(t *testing.T, pkg string) string {
	t.Helper()
	g.need(t)
	path := filepath.Join(binaries, g.String(), filepath.Base(pkg))
	if g.os == "windows" {
		path += ".exe"
	}
	if _, err := os.Stat(path); err != nil {
		succeed(t, g.goCommand(t, "build", "-ldflags=-s", "-o", path, "./"+pkg))
	}
	return path
}

func (g target) weft(t *testing.T) string  { return g.build(t, "cmd/weft") }
func (g target) probe(t *testing.T) string { return g.build(t, "internal/test/platforms/probe") }

// report returns the line that the probe prints as a rank of the target.
func (g target) report(rank int, transport, wordSized string) string {
	return fmt.Sprintf("rank %d on %s/%s sends by %s, and word-sized types are %s", rank, g.os, g.arch, transport, wordSized)
}

// reports returns what a job of n probes of the target prints.
func (g target) reports(n int, transport string) (lines []string) {
	for rank := range n {
		lines = append(lines, g.report(rank, transport, "accepted"))
	}
	return lines
}

// command returns a command that has a deadline and none of the user's settings
// for weft, nor those that would make a test suite run its long tests.
func command(t *testing.T, words ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, words[0], words[1:]...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "WEFT_") })
	cmd.WaitDelay = time.Minute
	return cmd
}

// succeed runs cmd and returns its standard output.
func succeed(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	var complaints strings.Builder
	cmd.Stderr = &complaints
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v: %v\n%s%s", cmd, err, out, &complaints)
	}
	return string(out)
}

// wantLines runs cmd, which must print these lines in any order.
func wantLines(t *testing.T, cmd *exec.Cmd, want ...string) {
	t.Helper()
	got := strings.Split(strings.TrimSpace(succeed(t, cmd)), "\n")
	slices.Sort(got)
	if !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		t.Errorf("the job printed\n%s\nand not\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func onlyWhenLong(t *testing.T) {
	t.Helper()
	if !testjob.Long() {
		t.Skip("this test runs only with WEFT_TEST_LONG=1")
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
