package benchcmd

import (
	"encoding/xml"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/weft/weft/cmd/weft/internal/benchcmd/plot"
)

func TestBenchstatGetsEachRoundOfEachLibraryAtItsBest(t *testing.T) {
	var out strings.Builder
	printBenchstatRow(&out, reportRow{
		Benchmark: "put/created", Transport: "tcp", Bytes: 8, Ranks: 2,
		Weft:  score{Library: weftName, Rounds: []float64{1, 2.5}},
		Peers: []score{{Library: "Open MPI 5", Rounds: []float64{3}}, {Library: "Open MPI 5", Rounds: []float64{4}}},
	}, []string{weftName, "absent", "Open MPI 5"})
	const name = "BenchmarkPut/window=created/transport=tcp/bytes=8/ranks=2/library="
	if want := name + "weft 1 1.000 ns/op\n" + name + "weft 1 2.500 ns/op\n" + name + "Open_MPI_5 1 3.000 ns/op\n"; out.String() != want {
		t.Errorf("got\n%swant\n%s", &out, want)
	}
}

func TestAChartLabelsItsLogarithmicAxesAndEachLibrary(t *testing.T) {
	row := func(size int, weft, peer float64) reportRow {
		return reportRow{
			Benchmark: "latency", Transport: "shm", Bytes: size, Ranks: 2, Unit: "µs",
			Weft: score{Library: weftName, Median: weft}, Peers: []score{{Library: "MPI", Median: peer}},
		}
	}
	picture, err := newChart([]reportRow{row(512, 0.2, 0.4), row(2048, 3, 20)}, []string{weftName, "MPI", "absent"}).SVG()
	mustSucceed(t, err)
	labels := labelsOf(t, picture)
	want := []string{"latency over shm, 2 ranks (lower is better)", "0.1", "1", "10", "100", "512", "1K", "2K", "bytes", "µs", "weft", "MPI", "absent"}
	if !slices.Equal(labels, want) {
		t.Errorf("got the labels %q, want %q", labels, want)
	}
}

func TestAComparisonEndsWithItsGeometricMeanAndItsWorstRow(t *testing.T) {
	peers := []score{{}}
	r := report{Rows: []reportRow{
		{Benchmark: "solver-listener", RatioOfMeans: 9}, // which is to a baseline of weft's own
		{Benchmark: "latency", Peers: peers, RatioOfMeans: 0.125},
		{Benchmark: "halo", Transport: "tcp", Bytes: 8192, Ranks: 8, Peers: peers, RatioOfMeans: 2},
	}}
	var out strings.Builder
	r.Summary = summarize(r.Rows)
	printTableEnding(&out, &r)
	if want := "\nThe geometric mean of the ratios is 0.50.\nThe worst is 2.00: halo over tcp, size 8K, 8 ranks.\n"; out.String() != want {
		t.Errorf("got %q, want %q", &out, want)
	}
	if s := summarize(r.Rows[:1]); s != nil {
		t.Errorf("with no peer there is the summary %+v", s)
	}
}

func labelsOf(t *testing.T, picture []byte) (labels []string) {
	t.Helper()
	mustSucceed(t, xml.Unmarshal(picture, new(struct{})))
	for _, match := range regexp.MustCompile(`>([^<]+)</text>`).FindAllSubmatch(picture, -1) {
		labels = append(labels, string(match[1]))
	}
	return labels
}

func TestTheChartOfRatiosHasALineForEachBenchmarkAndAPanelForEachJobSize(t *testing.T) {
	row := func(name string, size, ranks int, ratio float64) reportRow {
		return reportRow{Benchmark: name, Transport: "shm", Bytes: size, Ranks: ranks, Peers: []score{{}}, RatioOfMeans: ratio}
	}
	rows := []reportRow{row("halo", 8, 2, 0.3), row("halo", 8192, 2, 1), row("scan", 8, 8, 1.5), {Benchmark: "solver", RatioOfMeans: 9}}
	picture, err := plot.Ratios("title", ratioDots(rows))
	mustSucceed(t, err)
	const want = "title; 8; 8K; halo, shm; scan, shm; 2 ranks; 0.25; 0.5; 1; 2; 8 ranks; 0.25; 0.5; 1; 2"
	if got := strings.Join(labelsOf(t, picture), "; "); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}
