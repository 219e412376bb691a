package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/weft/weft/bench"
)

// contender is weft, or one MPI with one choice of settings, in one job.
type contender struct {
	mpi    *mpi // nil for weft
	tuning mpiTuning
	rounds [][]bench.Result // by round, then by size
	failed bool
}

func (c *contender) String() string { return fmt.Sprintf("%v (%s)", c.mpi, c.tuning.name) }

func (c *contender) run(ctx context.Context, job benchJob) ([]bench.Result, error) {
	if c.mpi == nil {
		return job.runWeft(ctx)
	}
	return c.mpi.runTwin(ctx, job, c.tuning)
}

// time returns the median over the rounds of the median time for the i-th size.
func (c *contender) time(i int) float64 {
	var times []float64
	for _, results := range c.rounds {
		times = append(times, results[i].Median)
	}
	slices.Sort(times)
	return (times[(len(times)-1)/2] + times[len(times)/2]) / 2
}

// compareWithMPI prints a table of weft beside every MPI that it finds.
func compareWithMPI(ctx context.Context, jobs []benchJob, rounds int, prefixes []string) error {
	found, err := findMPIs(ctx, prefixes)
	if err != nil {
		return err
	}
	folder, err := os.MkdirTemp("", "weft-bench-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(folder) }()

	var mpis []*mpi
	for i, m := range found {
		switch err := m.buildTwin(ctx, filepath.Join(folder, strconv.Itoa(i))); {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case err != nil:
			warnLeftOut(m, err)
		default:
			mpis = append(mpis, m)
		}
	}
	if len(mpis) == 0 {
		return errors.New("no MPI could build the twin")
	}

	printComparisonHeading(os.Stdout, mpis)
	for _, job := range jobs {
		weft, peers, err := runInTurn(ctx, job, rounds, mpis)
		if err != nil {
			return err
		}
		printComparison(os.Stdout, job, mpis, weft, peers)
	}
	return nil
}

// runInTurn gives every contender one run in each round, so that a change in the
// machine's speed falls on all alike. An MPI need not support every tuning, so
// one that fails is only left out.
func runInTurn(ctx context.Context, job benchJob, rounds int, mpis []*mpi) (weft *contender, peers []*contender, err error) {
	weft = &contender{}
	all := []*contender{weft}
	for _, m := range mpis {
		for _, tuning := range m.family.tunings(job) {
			all = append(all, &contender{mpi: m, tuning: tuning})
		}
	}
	for range rounds {
		for _, c := range all {
			results, err := c.run(ctx, job)
			switch {
			case ctx.Err() != nil:
				return nil, nil, context.Cause(ctx)
			case err == nil:
				c.rounds = append(c.rounds, results)
			case c == weft:
				return nil, nil, err
			default:
				warnLeftOut(c, err)
				c.failed = true
			}
		}
		all = slices.DeleteFunc(all, func(c *contender) bool { return c.failed })
		if len(all) == 1 {
			return nil, nil, fmt.Errorf("%v: no MPI could run it", job)
		}
	}
	return weft, all[1:], nil
}

func warnLeftOut(peer fmt.Stringer, cause error) {
	fmt.Fprintf(os.Stderr, "weft bench: leaving out %v: %v\n", peer, cause)
}
