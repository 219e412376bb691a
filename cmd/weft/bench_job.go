package main

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/weft/weft/bench"
	"github.com/weft/weft/internal/launch"
)

// rawResultFormat is the line in which rank 0, of weft or of the twin, reports
// a size and its median, 99th percentile and mean.
const rawResultFormat = "result %d %f %f %f\n"

// benchJob is the work of one start of ranks: a benchmark at each of its sizes.
type benchJob struct {
	bench.Benchmark
	transport string
	ranks     int
	budget    time.Duration
}

func (j benchJob) String() string { return j.Name + " over " + j.transport }

// runWeft runs the job on copies of this executable, and returns a result for each size.
func (j benchJob) runWeft(ctx context.Context) ([]bench.Result, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, fmt.Errorf("find this executable: %w", err)
	}
	var output strings.Builder
	status, err := launch.Run(ctx, launch.Spec{
		Program:   self,
		Args:      []string{"bench", "--raw", "--time", j.budget.String(), "--sizes", (*sizesFlag)(&j.Sizes).String(), j.Name},
		Ranks:     j.ranks,
		Transport: j.transport,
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
func (j benchJob) parseResults(output string) ([]bench.Result, error) {
	var results []bench.Result
	for line := range strings.Lines(output) {
		var size int
		var r bench.Result
		if _, err := fmt.Sscanf(line, rawResultFormat, &size, &r.Median, &r.P99, &r.Mean); err != nil {
			continue
		}
		if len(results) == len(j.Sizes) || size != j.Sizes[len(results)] {
			return nil, fmt.Errorf("%v: got a result for %d bytes out of turn", j, size)
		}
		results = append(results, r)
	}
	if len(results) < len(j.Sizes) {
		return nil, fmt.Errorf("%v: got no result for %d bytes", j, j.Sizes[len(results)])
	}
	return results, nil
}
