package benchcmd

import (
	"context"
	"fmt"
	"os/exec"
	"slices"
	"strconv"
	"time"

	"github.com/weft/weft/bench"
)

const (
	startupName  = "startup"
	startupRanks = 4
)

// timeRepeatedly calls work at least once, and again until the budget is spent. It
// returns a single row.
func timeRepeatedly(budget time.Duration, work func() error) ([]bench.Result, error) {
	var times []float64
	var total time.Duration
	for total < budget {
		begin := time.Now()
		if err := work(); err != nil {
			return nil, err
		}
		took := time.Since(begin)
		times, total = append(times, float64(took)), total+took
	}
	slices.Sort(times)
	n := len(times)
	return []bench.Result{{Median: median(times), P99: times[(n*99+99)/100-1], Mean: float64(total) / float64(n)}}, nil
}

// startWeft goes through "weft run" in a process of its own, so that the
// launcher's start counts, as that of mpiexec does.
func (j jobSpec) startWeft(ctx context.Context, self string) error {
	args := append([]string{"run", "-n", strconv.Itoa(j.ranks), "--transport", j.transport, self}, j.rankArgs()...)
	if output, err := exec.CommandContext(ctx, self, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%v: %w%s", j, err, excerpt(output))
	}
	return nil
}
