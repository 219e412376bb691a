// Package profilecmd merges the records of a profiled job into a summary, a trace, a picture of
// the traffic and a CPU profile for each rank.
package profilecmd

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/spf13/pflag"

	"github.com/weft/weft/cmd/weft/internal/cli"
	"github.com/weft/weft/internal/profile"
)

const help = `Usage: weft profile FOLDER [FOLDER...]

Merge the records that a job's ranks have left in the folders, having run with
WEFT_PROFILE=FOLDER under any launcher. "weft run --profile" does this itself.

It prints where the time went, and writes to the first folder:

  trace.json     every rank's calls, for Perfetto or chrome://tracing
  traffic.svg    who sent how much to whom
  rank-N.pprof   each rank's CPU profile, for "go tool pprof"
`

const (
	traceFile   = "trace.json"
	trafficFile = "traffic.svg"
)

var cpuFileName = regexp.MustCompile(`^rank-[0-9]+\.pprof$`)

// Run is the command, given the arguments after its name. It returns the exit status.
func Run(args []string) int {
	flags := pflag.NewFlagSet("weft profile", pflag.ContinueOnError)
	wantsHelp := flags.BoolP("help", "h", false, "")
	switch err := flags.Parse(args); {
	case err != nil:
		return cli.UsageError("weft profile", err)
	case *wantsHelp:
		fmt.Print(help)
		return 0
	case flags.NArg() == 0:
		return cli.UsageError("weft profile", errors.New("no folder to read"))
	}
	return statusOf(merge(flags.Args(), os.Stdout, ""))
}

// Around has run fill a folder with records, which it then merges and removes. It returns the
// status of run, or if that is 0 its own.
func Around(folder string, run func(absolute string) int) int {
	dir, err := filepath.Abs(folder)
	if err == nil {
		err = prepare(dir)
	}
	if err != nil {
		return statusOf(err)
	}
	status := run(dir)
	err = merge([]string{folder}, os.Stderr, "weft: ")
	if err == nil {
		err = removeRecords(dir)
	}
	return cmp.Or(status, statusOf(err))
}

func statusOf(err error) int {
	if err == nil {
		return 0
	}
	fmt.Fprintln(os.Stderr, "weft: profile:", err)
	return 1
}

// prepare makes sure, before a job is run, that its records can be kept and are the only ones.
func prepare(dir string) error {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	probe, err := os.CreateTemp(dir, "")
	if err != nil {
		return err
	}
	probe.Close()
	return errors.Join(os.Remove(probe.Name()), removeRecords(dir))
}

func removeRecords(dir string) error {
	paths, err := profile.Paths(dir)
	for _, path := range paths {
		err = errors.Join(err, os.Remove(path))
	}
	return err
}

// merge writes the files to the first folder, and the summary to out with a prefix on each line.
func merge(dirs []string, out io.Writer, prefix string) error {
	j, err := load(dirs)
	if err != nil {
		return err
	}
	j.analyse()
	dir := dirs[0]
	err = errors.Join(
		writeFile(filepath.Join(dir, traceFile), j.writeTrace),
		writeFile(filepath.Join(dir, trafficFile), j.writeTraffic),
		j.writeCPUProfiles(dir),
	)
	var summary strings.Builder
	j.summarise(&summary)
	if err == nil {
		fmt.Fprintf(&summary, "%s, %s and the CPU profiles are in %s\n", traceFile, trafficFile, dir)
	}
	for line := range strings.Lines(summary.String()) {
		fmt.Fprintln(out, strings.TrimRight(prefix+line, " \n"))
	}
	return err
}

func writeFile(path string, write func(io.Writer) error) error {
	f, err := os.Create(path)
	if err != nil {
		return err
	}
	w := bufio.NewWriterSize(f, 64<<10)
	return cmp.Or(write(w), w.Flush(), f.Close())
}
