package main

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/weft/weft/bench"
	"github.com/weft/weft/internal/testenv"
	"github.com/weft/weft/internal/testjob"
)

// benchRows runs weft, which must succeed, and returns the fields of each line
// below the table's heading.
func benchRows(t *testing.T, args ...string) (rows [][]string, stderr string) {
	t.Helper()
	status, stdout, stderr := runWeft(t, append(args, "--limits=false")...)
	_, table, found := strings.Cut(stdout, "benchmark ")
	if status != 0 || !found {
		t.Fatalf("weft %q: status %d\n%s%s", args, status, stdout, stderr)
	}
	for line := range strings.Lines(table) {
		rows = append(rows, strings.Fields(line))
	}
	return rows[1:], stderr
}

// checkBenchRows checks that each row has its label, a unit and then a figure.
func checkBenchRows(t *testing.T, rows [][]string, labels ...string) {
	t.Helper()
	if len(rows) != len(labels) {
		t.Fatalf("got the rows %q, want %q", rows, labels)
	}
	for i, row := range rows {
		if figure, err := strconv.ParseFloat(row[5], 64); strings.Join(row[:3], " ") != labels[i] || err != nil || figure < 0 {
			t.Errorf("got the row %q, want %q with a figure", row, labels[i])
		}
	}
}

func TestBenchStartsRanksForEachBenchmarkAndTransport(t *testing.T) {
	rows, _ := benchRows(t, "bench", "rate", "latency", "--sizes", "8,1K", "--time", "1ms", "-n", "3")
	checkBenchRows(t, rows,
		"rate shm 8", "rate shm 1K", "latency shm 8", "latency shm 1K",
		"rate tcp 8", "rate tcp 1K", "latency tcp 8", "latency tcp 1K")
}

func TestBenchMeasuresTheJobOfALauncher(t *testing.T) {
	rows, _ := benchRows(t, "run", "-n", "4", "--fake-hosts", "2", self(t), "bench", "bandwidth", "--sizes", "4K", "--time", "1ms")
	checkBenchRows(t, rows, "bandwidth tcp 4K")
}

func TestBenchMeasuresABarrierOnceWhateverTheSizes(t *testing.T) {
	rows, _ := benchRows(t, "bench", "barrier", "allreduce", "--sizes", "4,1K", "--time", "1ms", "--transport", "shm")
	checkBenchRows(t, rows, "barrier shm 0", "allreduce shm 4", "allreduce shm 1K")
}

func TestABenchmarkNameChoosesAllItsVariantsOrOne(t *testing.T) {
	rows, _ := benchRows(t, "bench", "put", "atomic/created", "--sizes", "1K", "--time", "1ms", "--transport", "shm")
	checkBenchRows(t, rows, "put/allocated shm 1K", "put/created shm 1K", "atomic/created shm 8")
}

func TestEachMPIHasSettingsForEveryBenchmark(t *testing.T) {
	for _, family := range mpiFamilies {
		for _, b := range allBenchmarks() {
			for _, transport := range []string{"shm", "tcp"} {
				if job := (benchJob{rows: []benchRow{{b, 8}}, transport: transport}); len(family.tunings(job)) == 0 {
					t.Errorf("%s has no settings for %v", family.name, job)
				}
			}
		}
	}
}

func TestBenchRefusesWhatALaunchedJobCannotDo(t *testing.T) {
	for option, want := range map[string]string{
		"--compare":           "without a launcher",
		"--transport=shm,tcp": "takes one name",
		"startup":             "without a launcher",
		"--np=3":              "started 2 ranks",
	} {
		status, stdout, stderr := runWeft(t, "run", "-n", "2", self(t), "bench", option)
		if status != 1 || stdout != "" || !strings.Contains(stderr, want) {
			t.Errorf("%s: status %d, stdout %q, stderr %q", option, status, stdout, stderr)
		}
	}
}

func TestBenchNamesAMistake(t *testing.T) {
	for line, want := range map[string]string{
		"speed":              `unknown benchmark "speed"`,
		"-np 1":              "at least 2 ranks",
		"--transport pigeon": `"pigeon"`,
		"--sizes 8,big":      `"big"`,
		"--time 0":           "--time 0s",
		"--mpi /opt":         "needs --compare",
		"--format xml":       `"xml"`,
		"--headline rate":    "--headline chooses",
		"barrier --plot p":   "two sizes",
	} {
		status, stdout, stderr := runWeft(t, strings.Fields("bench "+line)...)
		if status != 2 || stdout != "" || !strings.Contains(stderr, want) {
			t.Errorf("weft bench %s: status %d, stdout %q, stderr %q", line, status, stdout, stderr)
		}
	}
}

func TestBenchHelpListsEveryBenchmark(t *testing.T) {
	status, stdout, _ := runWeft(t, "help", "bench")
	for _, b := range allBenchmarks() {
		if status != 0 || !strings.Contains(stdout, b.Summary) {
			t.Errorf("status %d, and the help must describe %s:\n%s", status, b.Name, stdout)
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
	job := benchJob{rows: []benchRow{{size: 8}, {size: 16}}}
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
			c.rounds = append(c.rounds, []bench.Result{{Median: median}})
		}
		return c
	}
	family := &mpiFamily{name: "MPI"}
	a, b, absent := &mpi{family: family, version: "a"}, &mpi{family: family, version: "b"}, &mpi{family: family}
	job := benchJob{rows: []benchRow{{bench.All()[0], 8}}, transport: "shm", ranks: 2}

	var row strings.Builder
	printTableRow(&row, newReportRow(job, 0, timed(nil, "", 100, 900, 200), []*contender{
		timed(a, "lucky once", 10, 700, 700),
		timed(a, "steady", 500, 500, 500),
		timed(b, "best", 400, 300, 400),
	}), []string{a.String(), b.String(), absent.String()})
	const want = "latency shm 8 2 µs 0.200 0.500 0.400 - 0.50 0.25-3.00 10.00 MPI b (best)"
	if got := strings.Join(strings.Fields(row.String()), " "); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestCompareSaysWhenThereIsNoMPI(t *testing.T) {
	empty := t.TempDir()
	t.Setenv("PATH", empty)
	for want, args := range map[string][]string{
		"found no mpicc": {"bench", "--compare"},
		"--mpi " + empty: {"bench", "--compare", "--mpi", empty},
	} {
		if status, _, stderr := runWeft(t, args...); status != 1 || !strings.Contains(stderr, want) {
			t.Errorf("weft %q: status %d, stderr %q", args, status, stderr)
		}
	}
}

func TestCompareLeavesOutSettingsThatFail(t *testing.T) {
	shell, prefix := testenv.Program(t, "sh"), t.TempDir()
	if err := os.Mkdir(filepath.Join(prefix, "bin"), 0o755); err != nil {
		t.Fatal(err)
	}
	for name, script := range map[string]string{
		"mpicc": "exit 0",
		"mpiexec": `if [ "$1" = --version ]; then echo "mpiexec (Open MPI) 9.9"
			elif [ "$OMPI_MCA_pml" = ucx ]; then echo "built without UCX"; exit 1
			else echo "result 8 2000 3000 2500"; fi`,
	} {
		if err := os.WriteFile(filepath.Join(prefix, "bin", name), []byte("#!"+shell+"\n"+script+"\n"), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	// Found both on the PATH and by its prefix, the MPI still counts once.
	t.Setenv("PATH", filepath.Join(prefix, "bin"))
	rows, stderr := benchRows(t, "bench", "latency", "--compare", "--mpi", prefix, "--transport", "tcp", "--sizes", "8", "--time", "1ms", "--rounds", "2")
	checkBenchRows(t, rows, "latency tcp 8")
	if rows[0][6] != "2.00" || strings.Join(rows[0][10:], " ") != "Open MPI 9.9 (ob1)" {
		t.Errorf("got the row %q", rows[0])
	}
	if strings.Count(stderr, "leaving out Open MPI 9.9 (UCX)") != 1 || !strings.Contains(stderr, "built without UCX") {
		t.Errorf("want one warning with the launcher's words, got %q", stderr)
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
	var jobs []benchJob
	for _, row := range all {
		switch {
		case row.Goroutines == 0 && row.Name != startupName:
			rows = append(rows, row)
		case testjob.Long():
			jobs = append(jobs, benchJob{[]benchRow{row}, "shm", 2, time.Millisecond})
		}
	}
	jobs = append(jobs, benchJob{rows, "shm", 2, time.Millisecond}, benchJob{rows, "tcp", 2, time.Millisecond})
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
		var o benchOptions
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

func mustSucceed(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
