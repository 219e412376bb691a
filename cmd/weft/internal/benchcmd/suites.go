package benchcmd

import (
	"slices"
	"time"

	"github.com/weft/weft/internal/bootstrap/settings"
)

// A fixedRow is a row of a suite, which says all about its job.
type fixedRow struct {
	name, transport string
	size, ranks     int
}

// headlineRows is what --headline measures.
var headlineRows = []fixedRow{
	{"latency", settings.Shm, 8, 2},
	{"rate", settings.Shm, 8, 2},
	{"bandwidth", settings.Shm, 1 << 20, 2},
	{"allreduce", settings.Shm, 8, 2},
	{"allreduce", settings.Shm, 1 << 20, 2},
	{"latency", settings.TCP, 8, 2},
	{"rate", settings.TCP, 8, 2},
	{"bandwidth", settings.TCP, 1 << 20, 2},
	{"put/allocated", settings.Shm, 8, 2},
	{"atomic/allocated", settings.Shm, 8, 2},
	{"put/created", settings.Shm, 8, 2},
	{"put/created", settings.TCP, 8, 2},
	{"allreduce", settings.Shm, 8, 8},
	{startupName, settings.Shm, 0, startupRanks},
}

// patternRows is what --patterns measures.
var patternRows = []fixedRow{
	{"latency", settings.Shm, 8, 2},
	{"rate", settings.Shm, 8, 2},
	{"halo", settings.Shm, 8, 2},
	{"halo", settings.Shm, 8 << 10, 2},
	{"sendrecv", settings.Shm, 8, 2},
	{"wildcard", settings.Shm, 8, 2},
	{"fence", settings.Shm, 8, 2},
	{"halo", settings.Shm, 8, 8},
	{"latency", settings.TCP, 8, 2},
	{"halo", settings.TCP, 8, 2},
}

// habitRows is what --habits measures. A baseline is like work without the habit.
var habitRows = []struct {
	row      fixedRow
	hosts    int // pretended ones
	baseline fixedRow
}{
	{row: fixedRow{"solver-listener", settings.Shm, 8, 2}, baseline: fixedRow{"solver", settings.Shm, 8, 2}},
	{row: fixedRow{"solver-listener", settings.TCP, 8, 2}, baseline: fixedRow{"solver", settings.TCP, 8, 2}},
	{row: fixedRow{"server", settings.Shm, 8, 2}},
	{row: fixedRow{"pingpongs-4", settings.Shm, 8, 2}, baseline: fixedRow{"pingpongs-1", settings.Shm, 8, 2}},
	{row: fixedRow{"pingpongs-64", settings.Shm, 8, 2}, baseline: fixedRow{"pingpongs-1", settings.Shm, 8, 2}},
	{row: fixedRow{"server-load", settings.Shm, 8, 2}},
	{row: fixedRow{"lone-pair", settings.Shm, 8, 64}, baseline: fixedRow{"lone-pair", settings.Shm, 8, 2}},
	{row: fixedRow{"lone-pair", settings.Auto, 8, 4}, hosts: 2, baseline: fixedRow{"lone-pair", settings.Shm, 8, 2}},
}

func (r fixedRow) job(budget time.Duration) jobSpec {
	b, _ := benchmarkNamed(r.name)
	return jobSpec{rows: []rowSpec{{b, r.size}}, transport: r.transport, ranks: r.ranks, budget: budget}
}

// planSuites returns the jobs of the suites that the options ask for.
func (o *options) planSuites() (jobs []jobSpec) {
	var rows []fixedRow
	if o.headline {
		rows = headlineRows
	}
	for _, row := range patternRows {
		if o.patterns && !slices.Contains(rows, row) {
			rows = append(slices.Clip(rows), row)
		}
	}
	for _, row := range rows {
		jobs = addJob(jobs, row.job(o.budget))
	}
	if !o.habits {
		return jobs
	}
	for _, h := range habitRows {
		job := h.row.job(o.budget)
		job.hosts = h.hosts
		if h.baseline.name != "" {
			job.baseline = new(h.baseline.job(o.budget))
		}
		jobs = append(jobs, job)
	}
	return jobs
}
