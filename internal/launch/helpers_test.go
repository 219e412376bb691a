//go:build unix

package launch

import (
	"bufio"
	"context"
	"io"
	"os"
	"slices"
	"strings"
	"testing"
	"time"
)

// patience bounds every wait for something that should happen at once.
const patience = time.Minute

// forever is a grace or stop delay that no test outlasts, so that a passing
// test cannot owe its result to a timer.
const forever = time.Hour

// shell describes a job whose ranks run a script. $DIR is a folder of theirs,
// and "await NAME" blocks until a file of that name is in it.
func shell(t *testing.T, ranks int, script string) Spec {
	t.Helper()
	const prelude = `await() { until [ -e "$DIR/$1" ]; do sleep 0.01; done; }` + "\n"
	return Spec{
		Program: "sh", Args: []string{"-c", prelude + script}, Ranks: ranks,
		Env:   []string{"DIR=" + t.TempDir(), "WEFT_SHM_DIR=" + t.TempDir()},
		Grace: forever,
	}
}

type result struct {
	status         int
	err            error
	stdout, stderr string
}

// run runs a job to its end, and collects the output that the spec leaves unset.
func run(t *testing.T, spec Spec) result {
	t.Helper()
	return begin(t, spec)()
}

// begin starts a job and returns the function that waits for it.
func begin(t *testing.T, spec Spec) (wait func() result) {
	t.Helper()
	var stdout, stderr strings.Builder
	if spec.Stdout == nil {
		spec.Stdout = &stdout
	}
	if spec.Stderr == nil {
		spec.Stderr = &stderr
	}
	done := make(chan result, 1)
	go func() {
		status, err := Run(t.Context(), spec)
		done <- result{status, err, stdout.String(), stderr.String()}
	}()
	return func() result {
		t.Helper()
		select {
		case r := <-done:
			return r
		case <-time.After(patience):
			t.Fatal("the job did not end")
			return result{}
		}
	}
}

func (r result) want(t *testing.T, status int) {
	t.Helper()
	if r.status != status || r.err != nil {
		t.Fatalf("Run = %d, %v; want %d, nil\nstderr: %s", r.status, r.err, status, r.stderr)
	}
}

// wantLines compares lines in any order.
func wantLines(t *testing.T, text string, want ...string) {
	t.Helper()
	got := strings.Split(strings.TrimSuffix(text, "\n"), "\n")
	slices.Sort(got)
	slices.Sort(want)
	if !slices.Equal(got, want) {
		t.Fatalf("got the lines %.200q, want %.200q", got, want)
	}
}

func pipe(t *testing.T) (r, w *os.File) {
	t.Helper()
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { closeAll([]*os.File{r, w}) })
	if err := r.SetReadDeadline(time.Now().Add(patience)); err != nil {
		t.Fatal(err)
	}
	return r, w
}

// watch sends the job's standard output to a pipe, and returns the function
// that waits for its next n lines.
func watch(t *testing.T, spec *Spec) (next func(n int) string) {
	t.Helper()
	r, w := pipe(t)
	spec.Stdout = w
	lines := bufio.NewReader(r)
	return func(n int) (text string) {
		t.Helper()
		for range n {
			line, err := lines.ReadString('\n')
			if err != nil {
				t.Fatalf("after %q: %v", text+line, err)
			}
			text += line
		}
		return text
	}
}

// cancelable runs a job under its own context.
func cancelable(t *testing.T, spec Spec) (cancel func() result) {
	t.Helper()
	ctx, stop := context.WithCancel(t.Context())
	spec.Stderr = io.Discard
	done := make(chan result, 1)
	go func() {
		status, err := Run(ctx, spec)
		done <- result{status: status, err: err}
	}()
	return func() result {
		stop()
		return <-done
	}
}
