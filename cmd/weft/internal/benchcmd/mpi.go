package benchcmd

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/weft/weft/bench"
)

// twinSource is the C twin of package bench. It has a folder of its own because
// Go refuses a package that holds C files and does not use cgo.
//
//go:embed twin
var twinSource embed.FS

// mpi is one installation of MPI.
type mpi struct {
	family             *mpiFamily
	version            string
	compiler, launcher string
	twin               string // the executable, once it is built
}

func (m *mpi) String() string { return m.family.name + " " + m.version }

// findMPIs looks on the PATH and under the prefixes, each of which must hold one.
func findMPIs(ctx context.Context, prefixes []string) ([]*mpi, error) {
	var found []*mpi
	for _, folder := range filepath.SplitList(os.Getenv("PATH")) {
		if filepath.IsAbs(folder) {
			found = append(found, mpisIn(ctx, folder)...)
		}
	}
	for _, prefix := range prefixes {
		folder, err := filepath.Abs(filepath.Join(prefix, "bin"))
		if err != nil {
			return nil, fmt.Errorf("--mpi %s: %w", prefix, err)
		}
		more := mpisIn(ctx, folder)
		if len(more) == 0 {
			return nil, fmt.Errorf("--mpi %s: %s holds no mpicc and mpiexec of Open MPI or MPICH", prefix, folder)
		}
		found = append(found, more...)
	}
	var distinct []*mpi
	for _, m := range found {
		if !slices.ContainsFunc(distinct, m.sameInstallation) {
			// Results go by name, so two builds of one version need different ones.
			if slices.ContainsFunc(distinct, func(other *mpi) bool { return other.String() == m.String() }) {
				m.version += "#" + strconv.Itoa(len(distinct)+1)
			}
			distinct = append(distinct, m)
		}
	}
	if len(distinct) == 0 {
		return nil, errors.New("found no mpicc and mpiexec of Open MPI or MPICH on the PATH; install one, or name its prefix with --mpi")
	}
	return distinct, nil
}

// mpisIn tries Debian's suffixed names first, because there the plain mpicc and
// mpiexec are links that can lead to different MPIs.
func mpisIn(ctx context.Context, folder string) (found []*mpi) {
	for _, suffix := range []string{".openmpi", ".mpich", ""} {
		compiler, launcher := filepath.Join(folder, "mpicc"+suffix), filepath.Join(folder, "mpiexec"+suffix)
		if _, err := exec.LookPath(compiler); err != nil {
			continue
		}
		banner, err := exec.CommandContext(ctx, launcher, "--version").Output()
		if err != nil {
			continue
		}
		for _, family := range mpiFamilies {
			if match := regexp.MustCompile(family.banner).FindSubmatch(banner); match != nil {
				found = append(found, &mpi{family: family, version: string(match[1]), compiler: compiler, launcher: launcher})
			}
		}
	}
	return found
}

func (m *mpi) sameInstallation(other *mpi) bool {
	mine, err := os.Stat(m.launcher)
	theirs, otherErr := os.Stat(other.launcher)
	return err == nil && otherErr == nil && os.SameFile(mine, theirs)
}

// buildTwins returns the MPIs that could build the twin, each in a part of folder.
func (s *session) buildTwins(ctx context.Context, prefixes []string, folder string) (built []*mpi, err error) {
	found, err := findMPIs(ctx, prefixes)
	if err != nil {
		return nil, err
	}
	for i, m := range found {
		s.progress.show("building the twin with " + m.String())
		switch err := m.buildTwin(ctx, filepath.Join(folder, strconv.Itoa(i))); {
		case ctx.Err() != nil:
			return nil, context.Cause(ctx)
		case err != nil:
			s.leaveOut(m, err)
		default:
			built = append(built, m)
		}
	}
	if len(built) == 0 {
		return nil, errors.New("no MPI could build the twin")
	}
	return built, nil
}

// buildTwin unpacks and compiles the twin in a folder that it creates.
func (m *mpi) buildTwin(ctx context.Context, folder string) error {
	if err := os.CopyFS(folder, twinSource); err != nil {
		return err
	}
	sources, err := fs.Glob(twinSource, "*/*.c")
	if err != nil {
		return err
	}
	m.twin = filepath.Join(folder, "weft-twin")
	cmd := exec.CommandContext(ctx, m.compiler, append([]string{"-O2", "-pthread", "-w", "-o", m.twin}, sources...)...)
	cmd.Dir = folder
	// A packaged mpicc may name a compiler that only its packager had. The
	// user's own choice comes later in the list, and so wins.
	cmd.Env = append([]string{m.family.compilerVariable + "=cc"}, cmd.Environ()...)
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w%s", m.compiler, err, excerpt(output))
	}
	return nil
}

// runTwin runs the job with the given settings, and returns a result for each row.
func (m *mpi) runTwin(ctx context.Context, j jobSpec, tuning mpiTuning) ([]bench.Result, error) {
	if j.isStartup() {
		return timeRepeatedly(j.budget, func() error {
			_, err := m.launchTwin(ctx, j, tuning)
			return err
		})
	}
	output, err := m.launchTwin(ctx, j, tuning)
	results, incomplete := j.parseResults(output)
	// The twin prints a result only once all ranks have verified their data, so an
	// MPI that hangs on its way out has still done the work.
	if err != nil && (incomplete != nil || !errors.Is(err, errTwinHangs)) {
		return nil, err
	}
	return results, incomplete
}

var errTwinHangs = errors.New("not finished")

// launchTwin starts the twin once, and returns what it printed.
func (m *mpi) launchTwin(ctx context.Context, j jobSpec, tuning mpiTuning) (string, error) {
	args := slices.Concat(m.family.launcherArgs(j), []string{m.twin, strconv.FormatInt(j.budget.Nanoseconds(), 10)}, j.work())
	// The limit only ends a job that hangs, so it allows for a slow start and a
	// second for each MiB of a message.
	limit := 30 * time.Second
	for _, row := range j.rows {
		limit += 4*j.budget + time.Duration(row.size>>20)*time.Second
	}
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("%w after %v", errTwinHangs, limit))
	defer cancel()

	cmd := exec.CommandContext(ctx, m.launcher, args...)
	cmd.Env = append(os.Environ(), strings.Fields(tuning.variables)...)
	// A launcher that is asked to stop takes its ranks with it. A killed one cannot.
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = 5 * time.Second
	output, err := cmd.CombinedOutput()
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	if err != nil {
		err = fmt.Errorf("%v: %w%s", j, err, excerpt(output))
	}
	return string(output), err
}

// excerpt indents the first lines of a program's output to follow an error,
// leaving out results, and the rules and blank lines with which MPIs frame their
// messages.
func excerpt(output []byte) string {
	const maxLines = 6
	lines := []string{""}
	for line := range strings.Lines(string(output)) {
		if len(lines) <= maxLines && strings.Trim(line, "-= \r\n") != "" && !strings.HasPrefix(line, "result ") {
			lines = append(lines, strings.TrimSpace(line))
		}
	}
	return strings.Join(lines, "\n    ")
}
