package main

import (
	"context"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"
)

const (
	// envReexec makes the test binary act as the weft command or, given
	// rankWord as its first argument, as a rank.
	envReexec = "WEFT_TEST_REEXEC"
	rankWord  = "test-rank"

	// patience bounds every wait for something that should happen at once.
	patience = time.Minute
)

func TestMain(m *testing.M) {
	switch {
	case os.Getenv(envReexec) == "":
		os.Exit(m.Run())
	case len(os.Args) > 2 && os.Args[1] == rankWord:
		playRank(os.Args[2], os.Args[3:])
	default:
		main()
	}
}

func self(t *testing.T) string {
	t.Helper()
	path, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// weftCommand prepares a run of the weft command that cannot outlast the test.
func weftCommand(t *testing.T, args ...string) *exec.Cmd {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, self(t), args...)
	// The race detector would otherwise sleep for a second at each exit.
	cmd.Env = append(os.Environ(), envReexec+"=1", "GORACE=atexit_sleep_ms=0")
	return cmd
}

func runWeft(t *testing.T, args ...string) (status int, stdout, stderr string) {
	t.Helper()
	var out, errs strings.Builder
	cmd := weftCommand(t, args...)
	cmd.Stdout, cmd.Stderr = &out, &errs
	err := cmd.Run()
	if cmd.ProcessState == nil {
		t.Fatal(err)
	}
	return cmd.ProcessState.ExitCode(), out.String(), errs.String()
}

func TestHelpGoesToStandardOutput(t *testing.T) {
	for line, want := range map[string]string{
		"help":       "Usage: weft COMMAND",
		"--help":     "Usage: weft COMMAND",
		"help run":   "Usage: weft run",
		"run --help": "Usage: weft run",
		"run -h":     "Usage: weft run",
	} {
		status, stdout, stderr := runWeft(t, strings.Fields(line)...)
		if status != 0 || !strings.HasPrefix(stdout, want) || stderr != "" {
			t.Errorf("weft %s: status %d, stdout %q, stderr %q", line, status, stdout, stderr)
		}
	}
}

func TestAMistakeIsNamedOnStandardError(t *testing.T) {
	for line, want := range map[string]string{
		"":                           "Usage: weft COMMAND",
		"walk":                       `unknown command "walk"`,
		"run":                        "no program",
		"run --fast p":               "--fast",
		"run -n":                     "needs an argument",
		"run -n 0 p":                 "1 or more",
		"run -np four p":             `"four"`,
		"run -n 2 --fake-hosts 3 p":  "3 fake hosts",
		"run --timeout 5 p":          "--timeout",
		"run --timeout -1s p":        "a timeout is positive",
		"run --transport pigeon p":   `"pigeon"`,
		"run --dry-run -n 9999999 p": "9999999 ranks",
	} {
		status, stdout, stderr := runWeft(t, strings.Fields(line)...)
		if status != 2 || stdout != "" || !strings.Contains(stderr, want) {
			t.Errorf("weft %s: status %d, stdout %q, stderr %q", line, status, stdout, stderr)
		}
	}
}
