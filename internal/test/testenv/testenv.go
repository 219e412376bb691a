// Package testenv lets a test say what it needs from the machine beyond Go.
//
// A test whose need is not met is skipped, so that the suite passes for an
// ordinary user. Where WEFT_TEST_NO_SKIP is 1 it fails instead, so that
// continuous integration cannot lose a test without anyone noticing.
package testenv

import (
	"os"
	"os/exec"
	"testing"
)

const envNoSkip = "WEFT_TEST_NO_SKIP"

// Missing ends the test for want of something, which need names.
func Missing(t testing.TB, need string) {
	t.Helper()
	if os.Getenv(envNoSkip) == "1" {
		t.Fatalf("this test needs %s, and %s=1 forbids skipping it", need, envNoSkip)
	}
	t.Skipf("this test needs %s", need)
}

// Program returns the path of the named program, or ends the test without it.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Missing(t, "the program "+name)
	}
	return path
}

// Root ends the test unless it runs as root.
func Root(t testing.TB) {
	t.Helper()
	if os.Geteuid() != 0 {
		Missing(t, "root")
	}
}
