//go:build unix

package launch

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weft/weft/internal/bootstrap"
)

func TestRanksLearnTheirJobFromTheEnvironment(t *testing.T) {
	spec := shell(t, 3, `echo $WEFT_RANK $WEFT_SIZE $WEFT_ROOT_SERVED $WEFT_TRANSPORT $WEFT_HOST ${WEFT_SECRET_FILE-none} ${WEFT_ROOT%:*}`)
	spec.Env = append(spec.Env, "WEFT_RANK=9", "WEFT_SECRET_FILE=/old", "WEFT_TRANSPORT=shm")
	spec.Transport, spec.FakeHosts = "tcp", 2
	r := run(t, spec)
	r.want(t, 0)
	wantLines(t, r.stdout, "0 3 1 tcp fake0 none 127.0.0.1", "1 3 1 tcp fake0 none 127.0.0.1", "2 3 1 tcp fake1 none 127.0.0.1")
}

func TestSettingsWithoutAnOptionAreInherited(t *testing.T) {
	t.Setenv("WEFT_TRANSPORT", "shm")
	t.Setenv("WEFT_HOST", "mine")
	wantLines(t, run(t, shell(t, 1, `echo $WEFT_TRANSPORT $WEFT_HOST`)).stdout, "shm mine")
}

func TestEachJobHasItsOwnSecret(t *testing.T) {
	t.Setenv("WEFT_SECRET", "inherited")
	spec := shell(t, 2, `echo $WEFT_SECRET`)
	a, b := strings.Fields(run(t, spec).stdout), strings.Fields(run(t, spec).stdout)
	if len(a) != 2 || len(b) != 2 || a[0] != a[1] || a[0] == b[0] || len(a[0]) < 20 {
		t.Fatalf("two jobs had the secrets %q and %q", a, b)
	}
}

func TestArgumentsArriveUnchanged(t *testing.T) {
	spec := shell(t, 1, `printf '<%s>' "$@"`)
	spec.Args = append(spec.Args, "sh", "a b", "", `$HOME"`)
	wantLines(t, run(t, spec).stdout, `<a b><><$HOME">`)
}

func TestOnlyRankZeroReadsTheInput(t *testing.T) {
	spec := shell(t, 3, `[ $WEFT_RANK = 0 ] && { await 1; await 2; }; echo "$WEFT_RANK:$(cat)"; : >"$DIR/$WEFT_RANK"`)
	r, w := pipe(t)
	if _, err := w.WriteString("input"); err != nil {
		t.Fatal(err)
	}
	w.Close()
	spec.Stdin = r
	wantLines(t, run(t, spec).stdout, "0:input", "1:", "2:")
}

func TestAJoinFailsWhenARankEndsWithoutJoining(t *testing.T) {
	// The test joins in the place of rank 0.
	spec := shell(t, 2, `[ $WEFT_RANK = 1 ] || { echo $WEFT_ROOT $WEFT_SECRET; exec sleep 600; }`)
	next := watch(t, &spec)
	cancel := cancelable(t, spec)
	defer cancel()
	root, secret, _ := strings.Cut(strings.TrimSpace(next(1)), " ")

	ctx, stop := context.WithTimeout(t.Context(), patience)
	defer stop()
	_, err := bootstrap.Join(ctx, bootstrap.Config{Root: root, Size: 2, Secret: []byte(secret), Served: true})
	if err == nil || !strings.Contains(err.Error(), "rank 1") || !strings.Contains(err.Error(), "exited with status 0") {
		t.Fatalf("Join = %v; want an error about the exit of rank 1", err)
	}
}

func TestAnEndedContextStopsTheJob(t *testing.T) {
	spec := shell(t, 2, `echo up; exec sleep 600`)
	next := watch(t, &spec)
	cancel := cancelable(t, spec)
	next(2)
	if r := cancel(); r.status != 143 || !errors.Is(r.err, context.Canceled) {
		t.Fatalf("Run = %d, %v", r.status, r.err)
	}
}

func TestAProgramThatCannotStartHasTheShellsStatus(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, mode := range map[string]os.FileMode{"plain": 0o644, "garbage": 0o755} {
		if err := os.WriteFile(name, []byte("\x00\x01"), mode); err != nil {
			t.Fatal(err)
		}
	}
	for _, c := range []struct {
		program, message string
		status           int
	}{
		{"absent", "absent: executable file not found", 127},
		{"./absent", "./absent: no such file", 127},
		{"./absent.go", "./absent.go: no such file", 127},
		{"./plain", "./plain: permission denied", 126},
		{"./garbage", "garbage: exec format error", 126},
	} {
		r := run(t, Spec{Program: c.program, Ranks: 2})
		if r.status != c.status || r.err == nil || !strings.Contains(r.err.Error(), c.message) {
			t.Errorf("%s: Run = %d, %v; want %d and %q", c.program, r.status, r.err, c.status, c.message)
		}
	}
}

func TestABareNameIsSoughtInThePathAndThenHere(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, dir := range []string{"sh", "weft-test-package"} {
		if err := os.Mkdir(dir, 0o755); err != nil {
			t.Fatal(err)
		}
	}
	if p, err := findProgram("sh"); err != nil || p.source {
		t.Errorf("sh is %+v, %v; want the command", p, err)
	}
	for _, name := range []string{"./sh", "weft-test-package"} {
		if p, err := findProgram(name); err != nil || !p.source || !filepath.IsAbs(p.path) {
			t.Errorf("%s is %+v, %v; want the folder", name, p, err)
		}
	}
}
