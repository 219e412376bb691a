package benchcmd

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weft/weft/bench"
	"github.com/weft/weft/internal/bootstrap/network"
	"github.com/weft/weft/internal/launch"
)

// rawResultFormat is the line in which rank 0, of weft or of the twin, reports
// a size and its median, 99th percentile and mean.
const rawResultFormat = "result %d %f %f %f\n"

// rowSpec is one line of the table: a benchmark at one size.
type rowSpec struct {
	bench.Benchmark
	size int
}

// jobSpec is the work of one start of ranks.
type jobSpec struct {
	rows      []rowSpec // never empty
	transport string
	ranks     int
	budget    time.Duration // for each row
	hosts     int           // pretended ones, if any
	tls       bool
	baseline  *jobSpec // runs in turn with this one, to be compared with
}

func (j jobSpec) window() string  { return j.rows[0].Window }
func (j jobSpec) threads() int    { return max(j.rows[0].Goroutines, 1) }
func (j jobSpec) hasTwin() bool   { return !j.rows[0].GoOnly && !j.tls }
func (j jobSpec) isStartup() bool { return j.rows[0].Name == startupName }

func (j jobSpec) hasCollective() bool {
	return slices.ContainsFunc(j.rows, func(row rowSpec) bool { return row.Collective })
}

func (j jobSpec) String() string {
	var names []string
	for _, row := range j.rows {
		names = append(names, row.Name)
	}
	return strings.Join(slices.Compact(names), ", ") + " over " + j.transport
}

// work returns the arguments that ask ranks, of weft or of the twin, for the rows.
func (j jobSpec) work() (args []string) {
	for _, row := range j.rows {
		args = append(args, row.Name, strconv.Itoa(row.size))
	}
	return args
}

// parseWork is the inverse of work.
func parseWork(args []string) (rows []rowSpec, err error) {
	for pair := range slices.Chunk(args, 2) {
		b, known := benchmarkNamed(pair[0])
		size, err := parseSize(pair[len(pair)-1])
		if !known || err != nil {
			return nil, fmt.Errorf("%q is not a benchmark and a size", pair)
		}
		rows = append(rows, rowSpec{b, size})
	}
	return rows, nil
}

// rankArgs returns the arguments that make this executable a rank of the job.
func (j jobSpec) rankArgs() []string {
	return append([]string{"bench", "--raw", "--time", j.budget.String()}, j.work()...)
}

// runWeft runs the job on copies of this executable, and returns a result for each row.
func (j jobSpec) runWeft(ctx context.Context) ([]bench.Result, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, fmt.Errorf("find this executable: %w", err)
	}
	if j.isStartup() {
		return timeRepeatedly(j.budget, func() error { return j.startWeft(ctx, self) })
	}
	var env []string
	if j.tls {
		env = []string{network.EnvTLS + "=1"}
	}
	var output strings.Builder
	status, err := launch.Run(ctx, launch.Spec{
		Program:   self,
		Args:      j.rankArgs(),
		Ranks:     j.ranks,
		Transport: j.transport,
		FakeHosts: j.hosts,
		Env:       env,
		Stdout:    &output,
		Stderr:    os.Stderr,
	})
	if err != nil {
		return nil, fmt.Errorf("%v: %w", j, err)
	}
	if status != 0 {
		return nil, fmt.Errorf("%v: the ranks failed with status %d", j, status)
	}
	return j.parseResults(output.String())
}

// parseResults passes over other lines, since some MPIs print warnings to the
// standard output.
func (j jobSpec) parseResults(output string) ([]bench.Result, error) {
	var results []bench.Result
	for line := range strings.Lines(output) {
		var size int
		var r bench.Result
		if _, err := fmt.Sscanf(line, rawResultFormat, &size, &r.Median, &r.P99, &r.Mean); err != nil {
			continue
		}
		if len(results) == len(j.rows) || size != j.rows[len(results)].size {
			return nil, fmt.Errorf("%v: got a result for %d bytes out of turn", j, size)
		}
		results = append(results, r)
	}
	if len(results) < len(j.rows) {
		return nil, fmt.Errorf("%v: got no result for %d bytes", j, j.rows[len(results)].size)
	}
	return results, nil
}
