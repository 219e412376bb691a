package launch

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
)

// A program is what an app's Program turned out to be.
type program struct {
	app    int
	name   string // as it was given
	path   string // absolute, unless it came from PATH
	source bool   // a Go package folder or file, which has to be built
}

// findPrograms returns each app's program on this host, and the first error. Those that
// it cannot find have no path.
func findPrograms(apps []App) (programs []program, first error) {
	for i, app := range apps {
		p, err := findProgram(app.Program)
		p.app, p.name = i, app.Program
		programs, first = append(programs, p), cmp.Or(first, err)
	}
	return programs, first
}

// findProgram looks a bare name up in PATH first, as a shell does, so that a
// folder called "env" does not hide the command. Anything else is a path.
func findProgram(name string) (program, error) {
	bare := filepath.Base(name) == name
	if bare && filepath.Ext(name) != ".go" {
		if path, err := exec.LookPath(name); err == nil {
			return program{path: path}, nil
		}
	}
	path, err := filepath.Abs(name)
	if err != nil {
		return program{}, fmt.Errorf("cannot run %s: %w", name, err)
	}
	if info, err := os.Stat(path); err == nil && (info.IsDir() || filepath.Ext(path) == ".go") {
		return program{path: path, source: true}, nil
	}
	path, err = exec.LookPath(path)
	switch {
	case err == nil:
		return program{path: path}, nil
	case bare && errors.Is(err, fs.ErrNotExist):
		return program{}, fmt.Errorf("cannot run %s: %w or in the current folder", name, exec.ErrNotFound)
	default:
		return program{}, fmt.Errorf("cannot run %s: %w", name, rootCause(err))
	}
}

// rootCause strips the wrappers of os and os/exec, which each repeat the path.
func rootCause(err error) error {
	for inner := err; inner != nil; inner = errors.Unwrap(inner) {
		err = inner
	}
	return err
}
