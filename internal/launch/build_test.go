//go:build unix

package launch

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// module writes a module of one file outside the working folder, and gives the
// launcher a temporary folder that has to be empty again when the test ends.
func module(t *testing.T, source string) (dir string) {
	t.Helper()
	dir = t.TempDir()
	for name, text := range map[string]string{"go.mod": "module example\n\ngo 1.26\n", "prog.go": source} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	tmp := filepath.Join(t.TempDir(), strings.Repeat("long name ", 20))
	if err := os.Mkdir(tmp, 0o700); err != nil {
		t.Fatal(err)
	}
	t.Setenv("TMPDIR", tmp)
	t.Setenv("GOTMPDIR", "")
	t.Setenv("WEFT_SHM_DIR", t.TempDir()) // some systems keep a folder for segments in the other
	t.Cleanup(func() {
		if left, err := os.ReadDir(tmp); err != nil || len(left) > 0 {
			t.Errorf("the job left %v behind (%v)", left, err)
		}
	})
	return dir
}

func TestSourceIsBuiltOnceAndRunsInTheWorkingFolder(t *testing.T) {
	dir := module(t, `package main

import "os"

func main() { wd, _ := os.Getwd(); println(os.Args[0] + "|" + wd) }
`)
	wd, err := os.Getwd()
	if err != nil {
		t.Fatal(err)
	}
	for _, program := range []string{dir, filepath.Join(dir, "prog.go")} {
		r := run(t, Spec{Program: program, Ranks: 2})
		r.want(t, 0)
		executable, _, _ := strings.Cut(r.stderr, "|")
		wantLines(t, r.stderr, executable+"|"+wd, executable+"|"+wd)
	}
}

func TestACompileErrorIsShownOnceAndStartsNothing(t *testing.T) {
	r := run(t, Spec{Program: module(t, "package main\n\nfunc main() { missing() }\n"), Ranks: 3})
	if r.status != 1 || r.err == nil || !strings.Contains(r.err.Error(), "cannot build") || strings.Count(r.stderr, "undefined: missing") != 1 {
		t.Fatalf("Run = %d, %v\nstderr: %s", r.status, r.err, r.stderr)
	}
}

func TestALibraryIsRefusedByName(t *testing.T) {
	r := run(t, Spec{Program: module(t, "package library\n"), Ranks: 1})
	if r.status != 1 || r.err == nil || !strings.Contains(r.err.Error(), "not a main package") {
		t.Fatalf("Run = %d, %v", r.status, r.err)
	}
}
