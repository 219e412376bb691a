package benchcmd

import (
	"context"
	"fmt"
	"runtime"
	"slices"

	"github.com/weft/weft/bench"
)

const weftName = "weft"

// contender is weft, or one MPI with one choice of settings, in one job.
type contender struct {
	mpi      *mpi // nil for weft
	tuning   mpiTuning
	baseline bool             // it is weft, running the job's baseline
	rounds   [][]bench.Result // by round, then by row
	failed   bool
}

func (c *contender) library() string {
	if c.mpi == nil {
		return weftName
	}
	return c.mpi.String()
}

func (c *contender) String() string {
	if c.mpi == nil {
		return weftName
	}
	return fmt.Sprintf("%v (%s)", c.mpi, c.tuning.name)
}

func (c *contender) run(ctx context.Context, job jobSpec) ([]bench.Result, error) {
	if c.baseline {
		return job.baseline.runWeft(ctx)
	}
	if c.mpi == nil {
		return job.runWeft(ctx)
	}
	return c.mpi.runTwin(ctx, job, c.tuning)
}

// worthRunning leaves out the MPIs that would take minutes to lose, if any other remains.
func worthRunning(mpis []*mpi, job jobSpec) []*mpi {
	yielding := slices.DeleteFunc(slices.Clone(mpis), func(m *mpi) bool { return m.family.neverYields })
	if job.ranks > runtime.NumCPU() && !job.isStartup() && len(yielding) > 0 {
		return yielding
	}
	return mpis
}

// runInTurn gives every contender one run in each round, so that a change in the
// machine's speed falls on all alike. An MPI need not support every tuning, so
// one that fails is only left out.
func (s *session) runInTurn(ctx context.Context, job jobSpec, place string, mpis []*mpi) (weft *contender, peers []*contender, err error) {
	weft = &contender{}
	all := []*contender{weft}
	if !job.hasTwin() {
		mpis = nil
	}
	if job.baseline != nil {
		all = append(all, &contender{baseline: true})
	}
	for _, m := range worthRunning(mpis, job) {
		for _, tuning := range m.family.tunings(job) {
			all = append(all, &contender{mpi: m, tuning: tuning})
		}
	}
	for round := range s.options.rounds {
		for _, c := range all {
			s.progress.show(fmt.Sprintf("%s, round %d/%d, %v: %v", place, round+1, s.options.rounds, c, job))
			results, err := c.run(ctx, job)
			switch {
			case ctx.Err() != nil:
				return nil, nil, context.Cause(ctx)
			case err == nil:
				c.rounds = append(c.rounds, results)
			case c.mpi == nil:
				return nil, nil, err
			default:
				s.leaveOut(c, err)
				c.failed = true
			}
		}
		all = slices.DeleteFunc(all, func(c *contender) bool { return c.failed })
	}
	return weft, all[1:], nil
}
