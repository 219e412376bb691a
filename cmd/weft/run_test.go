package main

import (
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/weft/weft/internal/base/cpu"
)

func TestTheRankCountHasEverySpelling(t *testing.T) {
	for _, line := range []string{"-n 10", "-n10", "-n=10", "-n 010", "-np 10", "-np=10", "--np 10", "--transport tcp --tag-output -np 10 --"} {
		var o runOptions
		err := o.parse(strings.Fields(line + " prog -np 3 --help"))
		if err != nil || o.help || o.spec.Ranks != 10 || o.spec.Program != "prog" || !slices.Equal(o.spec.Args, []string{"-np", "3", "--help"}) {
			t.Errorf("%s: got %+v, %v", line, o, err)
		}
	}
}

func TestTheRankCountDefaultsToTheProcessors(t *testing.T) {
	for line, want := range map[string]int{"prog": cpu.Usable(), "--fake-hosts 5000 prog": 5000} {
		var o runOptions
		if err := o.parse(strings.Fields(line)); err != nil || o.spec.Ranks != want {
			t.Errorf("%s: %d ranks, %v; want %d", line, o.spec.Ranks, err, want)
		}
	}
}

func TestHelpListsEveryOption(t *testing.T) {
	new(runOptions).flags().VisitAll(func(f *pflag.Flag) {
		if f.Name != needless && !strings.Contains(runHelp, " --"+f.Name+" ") {
			t.Errorf("--%s is missing", f.Name)
		}
	})
}

func TestADryRunPrintsThePlacementAndNeedsNoProgramFile(t *testing.T) {
	for line, want := range map[string]string{
		"run --dry-run -n 2 ./absent":                "0 localhost\n1 localhost\n",
		"run --dry-run -n 3 --fake-hosts 2 ./absent": "0 fake0\n1 fake0\n2 fake1\n",
	} {
		if status, stdout, stderr := runWeft(t, strings.Fields(line)...); status != 0 || stdout != want {
			t.Errorf("weft %s: status %d, stdout %q, stderr %q", line, status, stdout, stderr)
		}
	}
}

func TestOptionsArgumentsAndInputReachTheRanks(t *testing.T) {
	cmd := weftCommand(t, "run", "-np", "2", "--tag-output", "--fake-hosts", "2", "--transport", "tcp", self(t), rankWord, "echo", "-n", "a b")
	cmd.Stdin = strings.NewReader("input")
	out, err := cmd.CombinedOutput()
	want := []string{`[0] fake0 tcp "input" ["-n" "a b"]` + "\n", `[1] fake1 tcp "" ["-n" "a b"]` + "\n"}
	if got := slices.Sorted(strings.Lines(string(out))); err != nil || !slices.Equal(got, want) {
		t.Fatalf("got %q, %v; want %q", got, err, want)
	}
}

func TestAPanicGivesItsStatusAndItsWholeTrace(t *testing.T) {
	status, _, stderr := runWeft(t, "run", "-n", "3", self(t), rankWord, "panic")
	for _, want := range []string{"panic: the rank's own bug", ".playRank(", "main.main()", "rank 1 exited with status 2"} {
		if status != 2 || !strings.Contains(stderr, want) {
			t.Fatalf("want status 2 and %q; got %d and:\n%s", want, status, stderr)
		}
	}
}

func TestAMissingProgramIsNamed(t *testing.T) {
	status, _, stderr := runWeft(t, "run", "./absent")
	if status != 127 || !strings.HasPrefix(stderr, "weft: cannot run ./absent: ") {
		t.Fatalf("status %d, stderr %q", status, stderr)
	}
}
