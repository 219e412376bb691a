package resources

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/weft/weft/internal/launch"
	"github.com/weft/weft/internal/test/testenv"
	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/coll"
	"github.com/weft/weft/shm"
)

const (
	// roleWord, as the first argument, makes the test binary one of the roles.
	roleWord = "play"
	// envConfined is set in the copy of a test that has namespaces of its own.
	envConfined = "WEFT_TEST_CONFINED"

	// patience bounds every wait for something that should happen at once.
	patience = 20 * time.Second

	mib = 1 << 20
)

// roles are the programs that the tests launch.
var roles = map[string]func(args []string){
	"exchange": playExchange,
	"hold":     playHold,
	"starved":  playStarved,
}

func TestMain(m *testing.M) {
	if len(os.Args) > 2 && os.Args[1] == roleWord {
		roles[os.Args[2]](os.Args[3:])
		return
	}
	// The race detector would otherwise sleep for a second at each exit.
	must(os.Setenv("GORACE", "halt_on_error=1 atexit_sleep_ms=0"))
	os.Exit(m.Run())
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}

func ok(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func self() string {
	path, err := os.Executable()
	must(err)
	return path
}

// role returns the command line of a role.
func role(name string, args ...string) []string {
	return append([]string{self(), roleWord, name}, args...)
}

// confine runs the test again with its own mounts, host name and network, after a
// script has arranged them, and calls fn only there.
func confine(t *testing.T, script string, fn func()) {
	t.Helper()
	if os.Getenv(envConfined) != "" {
		fn()
		return
	}
	testenv.Root(t)
	testenv.Program(t, "mount")
	testenv.Program(t, "ip")
	t.Parallel()
	only := "^" + strings.ReplaceAll(regexp.QuoteMeta(t.Name()), "/", "$/^") + "$"
	cmd := exec.CommandContext(t.Context(), "sh", "-ec", "ip link set lo up\n"+script+"\nexec \"$@\"", "sh", self(), "-test.v", "-test.run="+only)
	cmd.Env = append(os.Environ(), envConfined+"=1", "WEFT_SHM_DIR="+devShmSetting())
	// Asked for in this way, the namespace also keeps mounts from spreading to the machine.
	cmd.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS | syscall.CLONE_NEWUTS | syscall.CLONE_NEWNET}
	output, err := cmd.CombinedOutput()
	switch {
	case errors.Is(err, syscall.EPERM):
		testenv.Missing(t, "the right to make namespaces")
	case err != nil || !strings.Contains(string(output), "--- PASS: "+t.Name()):
		t.Fatalf("%v\n%s", err, output)
	}
}

// portable reports whether weft is built as for macOS, with the tag weft_portable.
func portable() bool { return shm.DefaultDir() != "/dev/shm" }

func skipIfPortable(t *testing.T) {
	t.Helper()
	if portable() {
		t.Skip("weft_portable leaves out what this tests")
	}
}

// devShmSetting returns the WEFT_SHM_DIR that selects /dev/shm, which is none if it is the default.
func devShmSetting() string {
	if portable() {
		return "/dev/shm"
	}
	return ""
}

// tmpfs returns the script that mounts a new /dev/shm.
func tmpfs(options string) string { return "mount -n -t tmpfs -o " + options + " tmpfs /dev/shm" }

// runJob runs a command as the ranks of a job, and returns the launcher's status
// and all that was printed. A job that hangs fails the test.
func runJob(t *testing.T, spec launch.Spec, command []string) (int, string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	var output strings.Builder
	spec.Program, spec.Args, spec.Stdout, spec.Stderr = command[0], command[1:], &output, &output
	status, err := launch.Run(ctx, spec)
	if ctx.Err() != nil {
		t.Errorf("the job hung:\n%s", &output)
	} else if err != nil {
		fmt.Fprintln(&output, err)
	}
	return status, output.String()
}

// wantQuietSuccess is runJob for a job that must succeed and print nothing.
func wantQuietSuccess(t *testing.T, spec launch.Spec, command []string) {
	t.Helper()
	if status, output := runJob(t, spec, command); status != 0 || output != "" {
		t.Errorf("status %d:\n%s", status, output)
	}
}

// exchange sends count words from every rank to every rank, and checks each.
func exchange(ctx context.Context, world *proc.Comm, count int) error {
	word := func(from, to, i int) uint32 { return uint32(from<<8|to)*2654435761 + uint32(i) }
	send, recv := make([]uint32, count*world.Size()), make([]uint32, count*world.Size())
	for i := range send {
		send[i] = word(world.Rank(), i/count, i%count)
	}
	if err := coll.Alltoall(ctx, world, send, recv); err != nil {
		return err
	}
	for i, got := range recv {
		if got != word(i/count, world.Rank(), i%count) {
			return fmt.Errorf("word %d from rank %d is wrong", i%count, i/count)
		}
	}
	return nil
}

// playExchange passes 8 MiB between each pair of ranks.
func playExchange([]string) {
	proc.Main(func(ctx context.Context, world *proc.Comm) error { return exchange(ctx, world, 8*mib/4) })
}
