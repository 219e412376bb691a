package launch

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
)

// build compiles a program that is source, and returns the executable, which is for this host
// if target is zero.
func (j *job) build(ctx context.Context, p program, target system) (string, error) {
	source := p.path
	// Building in the source's own folder selects the module that holds it.
	dir, what := sourceFolder(source), source
	if dir == source {
		what = "."
	}
	name := strings.TrimSuffix(filepath.Base(source), ".go")
	if target != (system{}) {
		name += "-" + target.label()
	}
	var flags []string
	if j.Debug {
		flags = []string{"-gcflags=all=-N -l"}
	}
	path, err := j.compile(ctx, dir, what, scratchName(p.app, name), target.buildEnv(j.getenv("CGO_ENABLED")), flags...)
	if err != nil {
		return "", fmt.Errorf("cannot build %s: %w", p.name, err)
	}
	return path, nil
}

// scratchName keeps apart the executables of apps that have one name.
func scratchName(app int, name string) string {
	if app == 0 {
		return name
	}
	return strconv.Itoa(app) + "-" + name
}

func sourceFolder(source string) string {
	if info, err := os.Stat(source); err == nil && !info.IsDir() {
		return filepath.Dir(source)
	}
	return source
}

// compile runs "go build what" in dir, and returns the executable, which has
// the given name in the job's folder. The compiler is supervised like a rank,
// so a job that ends during the build leaves nothing behind either.
func (j *job) compile(ctx context.Context, dir, what, name string, env []string, flags ...string) (string, error) {
	goTool, err := exec.LookPath("go")
	if err != nil {
		return "", fmt.Errorf("the go command is needed: %w", err)
	}
	if err := j.makeScratch(); err != nil {
		return "", err
	}
	executable := filepath.Join(j.scratch, name)
	if runtime.GOOS == "windows" {
		executable += ".exe"
	}

	// Like go run, it does not ask git, which is slow and may refuse.
	cmd := exec.Command(goTool, slices.Concat([]string{"build", "-buildvcs=false", "-o", executable}, flags, []string{what})...)
	cmd.Dir = dir
	cmd.Env = append(append(j.environ(), env...), "PWD="+dir, "GOTMPDIR="+j.scratch, "TMPDIR="+j.scratch)

	compiler := newProcessSet(j)
	spawn := func() (*process, error) {
		return startProcess(cmd, stdio{out: j.out.stderr, err: j.out.stderr}, nil, j.watchdog)
	}
	if err := compiler.start(spawn); err != nil {
		return "", err
	}
	if first := compiler.wait(ctx).first; first.failed() {
		return "", errors.New("go build " + first.how())
	}
	if isArchive(executable) {
		return "", errors.New("it is not a main package")
	}
	return executable, nil
}

// makeScratch creates the job's private folder, unless it has one. The watchdog
// learns the name first, so that at no moment would a kill leave it behind.
func (j *job) makeScratch() error {
	if j.scratch != "" {
		return nil
	}
	// GOTMPDIR is how people whose temporary folder forbids execution use go run.
	parent := j.getenv("GOTMPDIR")
	if parent == "" {
		parent = os.TempDir()
	}
	dir, err := filepath.Abs(filepath.Join(parent, "weft-run-"+rand.Text()))
	if err != nil {
		return err
	}
	j.watchdog.tell(orderScratch, dir)
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	j.scratch = dir
	return nil
}

// isArchive recognises what go build writes, without complaint, for a library.
func isArchive(path string) bool {
	const magic = "!<arch>\n"
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	head, _ := io.ReadAll(io.LimitReader(f, int64(len(magic))))
	return string(head) == magic
}
