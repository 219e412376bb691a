package benchcmd

import (
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/weft/weft/bench"
	"github.com/weft/weft/internal/test/testenv"
	"github.com/weft/weft/internal/test/testjob"
)

func TestEachMPIHasSettingsForEveryBenchmark(t *testing.T) {
	for _, family := range mpiFamilies {
		for _, b := range allBenchmarks() {
			for _, transport := range []string{"shm", "tcp"} {
				if job := (jobSpec{rows: []rowSpec{{b, 8}}, transport: transport}); len(family.tunings(job)) == 0 {
					t.Errorf("%s has no settings for %v", family.name, job)
				}
			}
		}
	}
}

func TestOnlyAJobWithACollectiveTriesTheSettingsForCollectives(t *testing.T) {
	for line, want := range map[string]bool{
		"latency --transport shm":        false,
		"latency reduce --transport shm": true,
		"reduce --transport tcp":         false,
	} {
		var o options
		mustSucceed(t, o.parse(strings.Fields(line)))
		tunings := mpiFamilies[0].tunings(o.plan()[0])
		if got := slices.ContainsFunc(tunings, func(t mpiTuning) bool { return t.name == "coll sm" }); got != want {
			t.Errorf("%s gets the settings %v", line, tunings)
		}
	}
}

func TestSizesAreParsedAndPrinted(t *testing.T) {
	for text, want := range map[string]string{
		"0,8,010":       "0,8,10",
		"4k,1536,2048K": "4K,1536,2M",
		"0:4":           "0,1,2,4",
		"300:1K,1G":     "300,600,1K,1G",
	} {
		var sizes sizesFlag
		if err := sizes.Set(text); err != nil || sizes.String() != want {
			t.Errorf("%q gave %v and the error %v, want %s", text, &sizes, err, want)
		}
	}
	for _, text := range []string{"", "8,", "K", "-1", "1.5K", "1MK", "2G", "9007199254740992K", "8:4", "1:2:4"} {
		var sizes sizesFlag
		if sizes.Set(text) == nil {
			t.Errorf("%q was taken as %v", text, &sizes)
		}
	}
}

func TestResultsMustMatchTheSizesAskedFor(t *testing.T) {
	job := jobSpec{rows: []rowSpec{{size: 8}, {size: 16}}}
	const first, second = "result 8 1.5 3 2\n", "result 16 4 6 5\n"
	got, err := job.parseResults("a warning\n" + first + second)
	if want := []bench.Result{{Median: 1.5, P99: 3, Mean: 2}, {Median: 4, P99: 6, Mean: 5}}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v and the error %v, want %v", got, err, want)
	}
	for _, output := range []string{"", first, second + first, first + second + second} {
		if got, err := job.parseResults(output); err == nil {
			t.Errorf("%q was taken as %v", output, got)
		}
	}
}

func TestAComparisonShowsEachMPIAtItsBest(t *testing.T) {
	timed := func(m *mpi, tuning string, times ...float64) *contender {
		c := &contender{mpi: m, tuning: mpiTuning{name: tuning}}
		for _, median := range times {
			c.rounds = append(c.rounds, []bench.Result{{Median: median, Mean: median + 100}})
		}
		return c
	}
	family := &mpiFamily{name: "MPI"}
	a, b, absent := &mpi{family: family, version: "a"}, &mpi{family: family, version: "b"}, &mpi{family: family}
	job := jobSpec{rows: []rowSpec{{bench.All()[0], 8}}, transport: "shm", ranks: 2}

	var row strings.Builder
	printTableRow(&row, newReportRow(job, 0, timed(nil, "", 100, 900, 200), []*contender{
		timed(a, "lucky once", 10, 700, 1000),
		timed(a, "steady", 500, 500, 500),
		timed(b, "best by median", 300, 300, 900),
		timed(b, "best", 400, 300, 500),
	}), []string{a.String(), b.String(), absent.String()})
	const want = "latency shm 8 2 µs 0.500 0.600 0.500 - 1.00 0.40-2.50 0.67 10.00 MPI b (best)"
	if got := strings.Join(strings.Fields(row.String()), " "); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestTheTwinRunsEveryBenchmarkOnEachMPI(t *testing.T) {
	mpis, err := findMPIs(t.Context(), nil)
	if err != nil {
		testenv.Missing(t, "Open MPI or MPICH")
	}
	// Starting an MPI job is slow, so one runs all the benchmarks that it can. The
	// settings for created windows, which its first row selects, suit them all.
	rows, err := chooseRows([]string{"busy-target"}, nil)
	mustSucceed(t, err)
	all, err := chooseRows(nil, []int{0, 8, 70_001})
	mustSucceed(t, err)
	pair := func(transport string, rows ...rowSpec) jobSpec {
		return jobSpec{rows: rows, transport: transport, ranks: 2, budget: time.Millisecond}
	}
	var jobs []jobSpec
	for _, row := range all {
		switch {
		case row.GoOnly:
		case row.Goroutines == 0 && row.Name != startupName:
			rows = append(rows, row)
		case testjob.Long():
			jobs = append(jobs, pair("shm", row))
		}
	}
	jobs = append(jobs, pair("shm", rows...), pair("tcp", rows...))
	for _, m := range mpis {
		t.Run(m.String(), func(t *testing.T) {
			mustSucceed(t, m.buildTwin(t.Context(), t.TempDir()))
			for _, job := range jobs {
				results, err := m.runTwin(t.Context(), job, m.family.tunings(job)[0])
				if err != nil {
					t.Error(err)
				}
				for _, r := range results {
					if r.Mean <= 0 || r.Median > r.P99 {
						t.Errorf("%v gave %+v", job, r)
					}
				}
			}
		})
	}
}

func TestRowsShareAJobUnlessAnMPINeedsOtherSettings(t *testing.T) {
	for line, want := range map[string][]string{
		"latency startup goroutines get allreduce put/created --transport tcp,shm": {
			"2 latency, allreduce over tcp", "4 startup over tcp", "2 goroutines over tcp",
			"2 get/allocated over tcp", "2 get/created, put/created over tcp",
			"2 latency, allreduce over shm", "2 goroutines over shm",
			"2 get/allocated over shm", "2 get/created, put/created over shm",
		},
		"--headline": {
			"2 latency, rate, bandwidth, allreduce over shm", "2 latency, rate, bandwidth over tcp",
			"2 put/allocated, atomic/allocated over shm", "2 put/created over shm", "2 put/created over tcp",
			"8 allreduce over shm", "4 startup over shm",
		},
	} {
		var o options
		mustSucceed(t, o.parse(strings.Fields(line)))
		var got []string
		for _, job := range o.plan() {
			got = append(got, strconv.Itoa(job.ranks)+" "+job.String())
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s:\ngot  %q\nwant %q", line, got, want)
		}
	}
}

func TestTheCollectivesShareAJobForEachTransportAndNumberOfRanks(t *testing.T) {
	o := options{collectives: true}
	var got []string
	for _, job := range o.plan() {
		got = append(got, fmt.Sprintf("%d rows on %d over %s", len(job.rows), job.ranks, job.transport))
		for _, row := range job.rows {
			if !row.Collective {
				t.Errorf("%q in %v is not a collective", row.Name, job)
			}
		}
	}
	want := []string{"32 rows on 2 over shm", "17 rows on 8 over shm", "2 rows on 2 over tcp", "1 rows on 2 over shm"}
	if !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func TestTheOverallSuiteHasEveryKindOfWorkOnTwoRanksAndOnEight(t *testing.T) {
	var got []string
	for _, job := range (&options{overall: true}).plan() {
		got = append(got, strings.TrimSpace(fmt.Sprint(len(job.rows), " on ", job.ranks, " ", job.transport, " ", job.window())))
		if i := slices.IndexFunc(job.rows, func(row rowSpec) bool { return row.Name == "" || row.GoOnly }); i >= 0 {
			t.Errorf("row %d of %v has no twin", i, job)
		}
	}
	const want = "61 on 2 shm; 10 on 2 shm allocated; 13 on 2 shm created; 61 on 8 shm; 10 on 8 shm allocated; 13 on 8 shm created; 6 on 2 tcp"
	if strings.Join(got, "; ") != want {
		t.Errorf("got  %q\nwant %s", got, want)
	}
}

func TestAnMPIThatNeverYieldsRunsAmongTooManyRanksOnlyIfItIsAlone(t *testing.T) {
	yielding, spinning := &mpi{family: &mpiFamily{}}, &mpi{family: &mpiFamily{neverYields: true}}
	job := func(ranks int) jobSpec { return fixedRow{"halo", "shm", 8, ranks}.job(time.Second) }
	both, crowd := []*mpi{yielding, spinning}, runtime.NumCPU()+1
	if !slices.Equal(worthRunning(both, job(crowd-1)), both) || !slices.Equal(worthRunning(both, job(crowd)), both[:1]) ||
		!slices.Equal(worthRunning(both[1:], job(crowd)), both[1:]) {
		t.Error("the wrong MPIs run")
	}
}

func TestARowIsComparedWithItsBaselineAndItsPeersApart(t *testing.T) {
	took := func(mean float64) [][]bench.Result { return [][]bench.Result{{{Median: mean, Mean: mean}}} }
	row := newReportRow(overlapRow.job(time.Second), 0, &contender{rounds: took(100)}, []*contender{
		{baseline: true, rounds: took(50)},
		{mpi: &mpi{family: mpiFamilies[0]}, rounds: took(200)},
	})
	if row.RatioToBaseline != 2 || row.RatioOfMeans != 0.5 {
		t.Errorf("got %g times the baseline and %g times the peer, want 2 and 0.5", row.RatioToBaseline, row.RatioOfMeans)
	}
}

func mustSucceed(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
