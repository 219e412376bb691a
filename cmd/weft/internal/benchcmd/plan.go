package benchcmd

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/weft/weft/bench"
	"github.com/weft/weft/internal/bootstrap/settings"
)

// allBenchmarks adds start-up, which only a program outside the job can time.
func allBenchmarks() []bench.Benchmark {
	return append(bench.All(), bench.Benchmark{
		Name: startupName, Summary: "time to launch a built program, meet in a barrier and finish",
		Sizes: []int{0}, FixedSize: true,
	})
}

func benchmarkNamed(name string) (b bench.Benchmark, known bool) {
	for _, b := range allBenchmarks() {
		if b.Name == name {
			return b, true
		}
	}
	return b, false
}

func withoutVariant(b bench.Benchmark) string {
	name, _, _ := strings.Cut(b.Name, "/")
	return name
}

// chooseRows selects the named benchmarks, or all of them if none is named. A name
// with no variant stands for each of its variants.
func chooseRows(names []string, sizes []int) (rows []rowSpec, err error) {
	all := allBenchmarks()
	var known []string
	for i := range all {
		known = append(known, all[i].Name)
		if !all[i].FixedSize && len(sizes) > 0 {
			all[i].Sizes = sizes
		}
	}
	if len(names) == 0 {
		names = known
	}
	for _, name := range names {
		chosen := len(rows)
		for _, b := range all {
			if name == b.Name || name == withoutVariant(b) {
				for _, size := range b.Sizes {
					rows = append(rows, rowSpec{b, size})
				}
			}
		}
		if len(rows) == chosen {
			return nil, fmt.Errorf("unknown benchmark %q; there are %s", name, strings.Join(known, ", "))
		}
	}
	return rows, nil
}

// plan returns the fewest jobs that measure what the options ask for.
func (o *options) plan() (jobs []jobSpec) {
	if o.hasSuite() {
		return o.planSuites()
	}
	transports := o.transports
	if len(transports) == 0 {
		transports = []string{settings.Shm, settings.TCP}
	}
	for i, transport := range transports {
		for _, row := range o.rows {
			switch {
			case row.Name != startupName:
				jobs = addJob(jobs, jobSpec{rows: []rowSpec{row}, transport: transport, ranks: cmp.Or(o.ranks, 2), budget: o.budget})
			case i == 0: // Once is enough, and over TCP some MPIs hang if they finish at once.
				jobs = append(jobs, jobSpec{rows: []rowSpec{row}, transport: transport, ranks: cmp.Or(o.ranks, startupRanks), budget: o.budget})
			}
		}
	}
	return jobs
}

// addJob adds a job of one row. It joins one that an MPI would start with the same settings, if
// there is one, because starting an MPI job takes longer than measuring a row.
func addJob(jobs []jobSpec, alone jobSpec) []jobSpec {
	for i, j := range jobs {
		if j.transport == alone.transport && j.ranks == alone.ranks && j.hasTwin() == alone.hasTwin() && j.window() == alone.window() &&
			j.threads() == alone.threads() && !j.isStartup() && !alone.isStartup() {
			jobs[i].rows = append(j.rows, alone.rows...)
			return jobs
		}
	}
	return append(jobs, alone)
}

// hasCurve reports whether some benchmark has two sizes that a logarithmic axis can show.
func hasCurve(rows []rowSpec) bool {
	return slices.ContainsFunc(rows, func(a rowSpec) bool {
		return slices.ContainsFunc(rows, func(b rowSpec) bool { return a.Name == b.Name && 0 < a.size && a.size < b.size })
	})
}
