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

var blockingCollectives = []string{
	"bcast-roots", "reduce", "allreduce", "scan", "exscan", "reduce-scatter",
	"gather", "scatter", "allgather", "alltoall", "gatherv", "scatterv", "allgatherv", "alltoallv",
}

// overallRows returns what --overall measures.
func overallRows() (rows []fixedRow) {
	sizes := []int{8, 8 << 10, 1 << 20}
	names := slices.Concat(
		[]string{"latency", "wildcard", "bandwidth", "halo", "sendrecv"},
		blockingCollectives,
		[]string{"iallreduce", "put/allocated", "get/allocated", "accumulate/allocated", "put/created", "get/created", "accumulate/created", "fence"},
	)
	for _, ranks := range []int{2, 8} {
		for _, name := range names {
			for _, size := range sizes {
				rows = append(rows, fixedRow{name, settings.Shm, size, ranks})
			}
		}
		rows = append(rows, []fixedRow{
			{"barrier", settings.Shm, 0, ranks}, {"atomic/allocated", settings.Shm, 8, ranks}, {"atomic/created", settings.Shm, 8, ranks},
		}...)
	}
	for _, name := range []string{"latency", "halo"} {
		for _, size := range sizes {
			rows = append(rows, fixedRow{name, settings.TCP, size, 2})
		}
	}
	return rows
}

// collectiveRows returns what --collectives measures, apart from overlapRow.
func collectiveRows() []fixedRow {
	rows := []fixedRow{{"barrier", settings.Shm, 0, 2}, {"barrier", settings.Shm, 0, 8}}
	for _, name := range blockingCollectives {
		rows = append(rows, []fixedRow{{name, settings.Shm, 8, 2}, {name, settings.Shm, 8 << 10, 2}, {name, settings.Shm, 8, 8}}...)
	}
	return append(rows, []fixedRow{
		{"allreduce", settings.Shm, 1 << 20, 2},
		{"allreduce", settings.TCP, 4 << 20, 2},
		{"bcast-roots", settings.Shm, 256 << 10, 8},
		{"iallreduce", settings.Shm, 8, 2},
		{"iallreduce", settings.Shm, 8, 8},
		{"iallreduce", settings.TCP, 8, 2},
		{"iallreduce-test", settings.Shm, 8, 2},
	}...)
}

// A loneRow has a job to itself. Its baseline, if it has one, is like work without
// the feature that the row is about.
type loneRow struct {
	row      fixedRow
	hosts    int // pretended ones
	tls      bool
	baseline fixedRow
}

var overlapRow = loneRow{row: fixedRow{"iallreduce-overlap", settings.Shm, 8, 2}, baseline: fixedRow{"allreduce-work", settings.Shm, 8, 2}}

// habitRows is what --habits measures.
var habitRows = []loneRow{
	{row: fixedRow{"solver-listener", settings.Shm, 8, 2}, baseline: fixedRow{"solver", settings.Shm, 8, 2}},
	{row: fixedRow{"solver-listener", settings.TCP, 8, 2}, baseline: fixedRow{"solver", settings.TCP, 8, 2}},
	{row: fixedRow{"server", settings.Shm, 8, 2}},
	{row: fixedRow{"pingpongs-4", settings.Shm, 8, 2}, baseline: fixedRow{"pingpongs-1", settings.Shm, 8, 2}},
	{row: fixedRow{"pingpongs-64", settings.Shm, 8, 2}, baseline: fixedRow{"pingpongs-1", settings.Shm, 8, 2}},
	{row: fixedRow{"server-load", settings.Shm, 8, 2}},
	{row: fixedRow{"frames-borrowed", settings.Shm, 8 << 20, 2}, baseline: fixedRow{"frames-socket", settings.Shm, 8 << 20, 2}},
	{row: fixedRow{"lone-pair", settings.Shm, 8, 64}, baseline: fixedRow{"lone-pair", settings.Shm, 8, 2}},
	{row: fixedRow{"lone-pair", settings.Auto, 8, 4}, hosts: 2, baseline: fixedRow{"lone-pair", settings.Shm, 8, 2}},
}

// transferRows and loneTransferRows are what --transfers measures.
var (
	transferRows = []fixedRow{
		{"halo", settings.Shm, 1 << 20, 2},
		{"halo-alloc", settings.Shm, 1 << 20, 2},
		{"halo", settings.Shm, 256 << 10, 8},
		{"halo-alloc", settings.Shm, 256 << 10, 8},
		{"bandwidth", settings.Shm, 1 << 20, 2},
		{"bandwidth", settings.TCP, 1 << 20, 2},
		{"accumulate/allocated", settings.Shm, 64 << 10, 2},
		{"atomic/allocated", settings.Shm, 8, 2},
	}
	loneTransferRows = []loneRow{
		{row: fixedRow{"lone-pair", settings.Shm, 1 << 20, 64}, baseline: fixedRow{"lone-pair", settings.Shm, 1 << 20, 2}},
		{row: fixedRow{"lone-pair", settings.Auto, 8, 4}, hosts: 2, tls: true, baseline: fixedRow{"lone-pair", settings.Auto, 8, 4}},
		{row: fixedRow{"latency", settings.TCP, 8, 2}, tls: true, baseline: fixedRow{"latency", settings.TCP, 8, 2}},
		{row: fixedRow{"bandwidth", settings.TCP, 1 << 20, 2}, tls: true, baseline: fixedRow{"bandwidth", settings.TCP, 1 << 20, 2}},
	}
)

func (r fixedRow) job(budget time.Duration) jobSpec {
	b, _ := benchmarkNamed(r.name)
	return jobSpec{rows: []rowSpec{{b, r.size}}, transport: r.transport, ranks: r.ranks, budget: budget}
}

func (r loneRow) job(budget time.Duration) jobSpec {
	job := r.row.job(budget)
	job.hosts, job.tls = r.hosts, r.tls
	if r.baseline.name != "" {
		job.baseline = new(r.baseline.job(budget))
		if r.tls {
			job.baseline.hosts = r.hosts
		}
	}
	return job
}

// planSuites returns the jobs of the suites that the options ask for. A row that is
// in several of them runs once.
func (o *options) planSuites() (jobs []jobSpec) {
	var rows []fixedRow
	var lone []loneRow
	if o.overall {
		rows = overallRows()
	}
	if o.headline {
		rows = append(rows, headlineRows...)
	}
	if o.patterns {
		rows = append(rows, patternRows...)
	}
	if o.collectives {
		rows, lone = append(rows, collectiveRows()...), append(lone, overlapRow)
	}
	if o.transfers {
		rows, lone = append(rows, transferRows...), append(lone, loneTransferRows...)
	}
	if o.habits {
		lone = append(lone, habitRows...)
	}
	for i, row := range rows {
		if !slices.Contains(rows[:i], row) {
			jobs = addJob(jobs, row.job(o.budget))
		}
	}
	for _, row := range lone {
		jobs = append(jobs, row.job(o.budget))
	}
	return jobs
}
