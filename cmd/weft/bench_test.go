package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/weft/weft/bench"
	"github.com/weft/weft/internal/test/testenv"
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
		"--collectives -n 4": "--collectives, ",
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
	for _, b := range bench.All() {
		if status != 0 || !strings.Contains(stdout, b.Summary) {
			t.Errorf("status %d, and the help must describe %s:\n%s", status, b.Name, stdout)
		}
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
	checkBenchRows(t, rows[:1], "latency tcp 8")
	if ending := fmt.Sprint(rows[1:]); ending != fmt.Sprintf(
		"[[] [The geometric mean of the ratios is %s.] [The worst is %[1]s: latency over tcp, size 8, 2 ranks.]]", rows[0][7]) {
		t.Errorf("the table ends with %s", ending)
	}
	if rows[0][6] != "2.50" || strings.Join(rows[0][11:], " ") != "Open MPI 9.9 (ob1)" {
		t.Errorf("got the row %q", rows[0])
	}
	if strings.Count(stderr, "leaving out Open MPI 9.9 (UCX)") != 1 || !strings.Contains(stderr, "built without UCX") {
		t.Errorf("want one warning with the launcher's words, got %q", stderr)
	}
}

func TestAHabitIsComparedWithItsBaseline(t *testing.T) {
	rows, _ := benchRows(t, "bench", "--habits", "--time", "1ms")
	checkBenchRows(t, rows, "solver-listener shm 8", "solver-listener tcp 8", "server shm 8", "pingpongs-4 shm 8",
		"pingpongs-64 shm 8", "server-load shm 8", "frames-borrowed shm 8M", "lone-pair shm 8", "lone-pair auto 8")
	last := rows[len(rows)-1]
	if ratio, err := strconv.ParseFloat(last[8], 64); err != nil || ratio <= 0 || strings.Join(last[9:], " ") != "times the mean of lone-pair, 2 ranks" {
		t.Errorf("got the row %q", last)
	}
}

func TestTheTransfersEndWithTLSBesidePlainTCP(t *testing.T) {
	rows, _ := benchRows(t, "bench", "--transfers", "--time", "1ms")
	last := rows[len(rows)-1]
	checkBenchRows(t, [][]string{rows[1], last}, "halo-alloc shm 1M", "bandwidth tls 1M")
	if strings.Join(last[9:], " ") != "times the mean of bandwidth, 2 ranks" {
		t.Errorf("got the row %q", last)
	}
}

func TestTheCollectivesEndWithTheOverlapAndItsBaseline(t *testing.T) {
	rows, _ := benchRows(t, "bench", "--collectives", "--time", "1ms")
	last := rows[len(rows)-1]
	checkBenchRows(t, [][]string{rows[0], last}, "barrier shm 0", "iallreduce-overlap shm 8")
	if strings.Join(last[9:], " ") != "times the mean of allreduce-work, 2 ranks" {
		t.Errorf("got the row %q", last)
	}
}
