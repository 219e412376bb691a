// Package testspin checks Promela models with the spin model checker. It belongs to
// the long suite, and needs spin and gcc.
package testspin

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/weft/weft/internal/test/testenv"
	"github.com/weft/weft/internal/test/testjob"
)

// timeout bounds one model's translation, compilation and search together.
const timeout = 5 * time.Minute

// Holds fails the test unless a search of all the model's states finds no error.
// Each definition is a macro, as NAME or NAME=VALUE.
func Holds(t *testing.T, model string, definitions ...string) {
	t.Helper()
	report := search(t, model, definitions)
	if !strings.Contains(report, "errors: 0") || cutShort.MatchString(report) {
		t.Fatalf("%s does not hold with %v:\n%s", model, definitions, report)
	}
	t.Log(stateCount.FindString(report))
}

// Fails fails the test unless the search finds a run that breaks an assertion.
func Fails(t *testing.T, model string, definitions ...string) {
	t.Helper()
	report := search(t, model, definitions)
	if !violation.MatchString(report) || strings.Contains(report, "invalid array index") {
		t.Fatalf("%s breaks no assertion with %v:\n%s", model, definitions, report)
	}
	t.Log(violation.FindString(report))
}

var (
	cutShort   = regexp.MustCompile(`Search not completed|too small|out of memory|MEMLIM bound`)
	stateCount = regexp.MustCompile(`\S+ states, stored`)
	violation  = regexp.MustCompile(`assertion violated.*`)
)

func search(t *testing.T, model string, definitions []string) string {
	t.Helper()
	if !testjob.Long() {
		t.Skip("model checking is part of the long suite")
	}
	spin, gcc := testenv.Program(t, "spin"), testenv.Program(t, "gcc")
	source, err := os.ReadFile(model)
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "model.pml"), source, 0o600); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), timeout)
	defer cancel()
	run := func(program string, args ...string) string {
		cmd := exec.CommandContext(ctx, program, args...)
		cmd.Dir, cmd.WaitDelay = dir, time.Second
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%v: %v\n%s", cmd, err, out)
		}
		return string(out)
	}
	var args []string
	for _, d := range definitions {
		args = append(args, "-D"+d)
	}
	run(spin, append(args, "-a", "model.pml")...)
	run(gcc, "-w", "-DSAFETY", "-DMEMLIM=2048", "-o", "pan", "pan.c") // optimising takes longer than it saves
	return run(filepath.Join(dir, "pan"), "-n", "-m1000000", "-w22")
}
