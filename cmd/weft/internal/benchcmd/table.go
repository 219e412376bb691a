package benchcmd

import (
	"fmt"
	"io"
	"slices"
	"strconv"
)

// The columns have fixed widths so that a row can appear as soon as it is
// measured. Each row starts with its benchmark, transport, size, ranks and unit.
const (
	rowLabelFormat = "%-20s %-9s %7s %5s %-4s"
	figureFormat   = " %9s"
)

func printTableHeading(w io.Writer, r *report) {
	if len(r.Limits) > 0 {
		fmt.Fprintln(w, "This machine's limits, with no library:")
		for _, l := range r.Limits {
			fmt.Fprintf(w, "  %-46s"+figureFormat+" %s\n", l.Name, formatFigure(l.Figure), l.Unit)
		}
		fmt.Fprintln(w)
	}
	if len(r.MPIs) > 0 {
		fmt.Fprintln(w, "Figures are means. The ratio is weft's total time over the fastest peer's; below 1, weft is faster.")
	}
	fmt.Fprintf(w, rowLabelFormat, "benchmark", "transport", "bytes", "ranks", "unit")
	if len(r.MPIs) == 0 {
		fmt.Fprintf(w, figureFormat+figureFormat+figureFormat+"\n", "median", "p99", "mean")
		return
	}
	fmt.Fprintf(w, figureFormat, weftName)
	for _, name := range r.MPIs {
		fmt.Fprintf(w, "  %s", name)
	}
	fmt.Fprintf(w, "  %5s  %-10s  %9s  %7s  %s\n", "ratio", "by round", "by median", "at best", "fastest peer")
}

func printTableRow(w io.Writer, row reportRow, mpis []string) {
	fmt.Fprintf(w, rowLabelFormat, row.Benchmark, row.Transport, formatSize(row.Bytes), strconv.Itoa(row.Ranks), row.Unit)
	if len(mpis) == 0 {
		fmt.Fprintf(w, figureFormat+figureFormat, formatFigure(row.Weft.Median), formatFigure(row.Weft.P99))
	}
	fmt.Fprintf(w, figureFormat, formatFigure(row.Weft.Mean))
	for _, name := range mpis {
		figure := "-"
		if scores := row.scoresOf(name); len(scores) > 0 {
			figure = formatFigure(leastTime(scores).Mean)
		}
		fmt.Fprintf(w, "  %*s", len(name), figure)
	}
	if len(row.Peers) > 0 {
		peer := leastTime(row.Peers)
		byRound := ratios(row.Weft.MeanRounds, peer.MeanRounds)
		spread := fmt.Sprintf("%.2f-%.2f", slices.Min(byRound), slices.Max(byRound))
		fmt.Fprintf(w, "  %5.2f  %-10s  %9.2f  %7.2f  %s (%s)", row.RatioOfMeans, spread, row.Ratio, row.RatioOfBest, peer.Library, peer.Settings)
	}
	if row.Baseline != nil {
		fmt.Fprintf(w, "  %.2f times the mean of %s", row.RatioToBaseline, row.Baseline.Settings)
	}
	fmt.Fprintln(w)
}

func printTableEnding(w io.Writer, r *report) {
	if r.Summary == nil {
		return
	}
	worst := r.Rows[r.Summary.Worst]
	fmt.Fprintf(w, "\nThe geometric mean of the ratios is %.2f.\n", r.Summary.GeometricMean)
	fmt.Fprintf(w, "The worst is %.2f: %s over %s, size %s, %d ranks.\n", worst.RatioOfMeans, worst.Benchmark, worst.Transport, formatSize(worst.Bytes), worst.Ranks)
}

// formatFigure keeps three significant digits, and never uses an exponent.
func formatFigure(value float64) string {
	decimals := 0
	for scaled := value; scaled > 0 && scaled < 100; scaled *= 10 {
		decimals++
	}
	return strconv.FormatFloat(value, 'f', decimals, 64)
}
