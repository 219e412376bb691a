package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/weft/weft/bench"
)

// The columns have fixed widths so that a row can appear as soon as it is
// measured. Each row starts with its benchmark, transport, size and unit.
const (
	rowLabelFormat = "%-20s %-9s %7s %-4s"
	figureFormat   = " %9s"
)

func printResultHeading(w io.Writer) {
	fmt.Fprintf(w, rowLabelFormat, "benchmark", "transport", "bytes", "unit")
	fmt.Fprintf(w, figureFormat+figureFormat+figureFormat+"\n", "median", "p99", "mean")
}

func printResult(w io.Writer, b bench.Benchmark, transport string, size int, r bench.Result) {
	printRowLabel(w, b, transport, size)
	for _, time := range []float64{r.Median, r.P99, r.Mean} {
		fmt.Fprintf(w, figureFormat, formatFigure(b, size, time))
	}
	fmt.Fprintln(w)
}

func printComparisonHeading(w io.Writer, mpis []*mpi) {
	fmt.Fprintln(w, "The ratio is weft's time over the fastest peer's; below 1, weft is faster.")
	fmt.Fprintf(w, rowLabelFormat+figureFormat, "benchmark", "transport", "bytes", "unit", "weft")
	for _, m := range mpis {
		fmt.Fprintf(w, "  %v", m)
	}
	fmt.Fprintf(w, "  %5s  %-10s  %s\n", "ratio", "by round", "fastest peer")
}

// printComparison prints a row for each of the job's sizes. Each MPI is shown
// with the settings that were fastest at that size.
func printComparison(w io.Writer, job benchJob, mpis []*mpi, weft *contender, peers []*contender) {
	for i, size := range job.Sizes {
		byTime := slices.SortedStableFunc(slices.Values(peers), func(a, b *contender) int {
			return cmp.Compare(a.time(i), b.time(i))
		})
		printRowLabel(w, job.Benchmark, job.transport, size)
		fmt.Fprintf(w, figureFormat, formatFigure(job.Benchmark, size, weft.time(i)))
		for _, m := range mpis {
			figure := "-"
			if best := slices.IndexFunc(byTime, func(c *contender) bool { return c.mpi == m }); best >= 0 {
				figure = formatFigure(job.Benchmark, size, byTime[best].time(i))
			}
			fmt.Fprintf(w, "  %*s", len(m.String()), figure)
		}

		fastest := byTime[0]
		var ratios []float64
		for round, results := range weft.rounds {
			ratios = append(ratios, results[i].Median/fastest.rounds[round][i].Median)
		}
		spread := fmt.Sprintf("%.2f-%.2f", slices.Min(ratios), slices.Max(ratios))
		fmt.Fprintf(w, "  %5.2f  %-10s  %v\n", weft.time(i)/fastest.time(i), spread, fastest)
	}
}

func printRowLabel(w io.Writer, b bench.Benchmark, transport string, size int) {
	_, unit := b.Figure(size, 1)
	fmt.Fprintf(w, rowLabelFormat, b.Name, transport, formatSize(size), unit)
}

// formatFigure keeps three significant digits, and never uses an exponent.
func formatFigure(b bench.Benchmark, size int, nanoseconds float64) string {
	value, _ := b.Figure(size, nanoseconds)
	decimals := 0
	for scaled := value; scaled > 0 && scaled < 100; scaled *= 10 {
		decimals++
	}
	return strconv.FormatFloat(value, 'f', decimals, 64)
}
