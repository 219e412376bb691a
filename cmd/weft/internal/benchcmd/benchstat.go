package benchcmd

import (
	"fmt"
	"io"
	"strings"
)

// printBenchstatHeading begins the format of "go test -bench", which benchstat
// reads. The limits are lines that it passes over, since as configuration they
// would keep it from comparing two runs.
func printBenchstatHeading(w io.Writer, r *report) {
	fmt.Fprintf(w, "goos: %s\ngoarch: %s\n", r.Machine.OS, r.Machine.Arch)
	if r.Machine.CPU != "" {
		fmt.Fprintf(w, "cpu: %s\n", r.Machine.CPU)
	}
	for _, l := range r.Limits {
		fmt.Fprintf(w, "# %s: %s %s\n", l.Name, formatFigure(l.Figure), l.Unit)
	}
}

// printBenchstatRow prints each round of each library as one sample.
func printBenchstatRow(w io.Writer, row reportRow, libraries []string) {
	name := strings.ToUpper(row.Benchmark[:1]) + strings.Replace(row.Benchmark[1:], "/", "/window=", 1)
	for _, library := range libraries {
		s, _ := row.scoreOf(library) // one that did not run has no rounds
		for _, took := range s.Rounds {
			fmt.Fprintf(w, "Benchmark%s/transport=%s/bytes=%d/ranks=%d/library=%s 1 %.3f ns/op\n",
				name, row.Transport, row.Bytes, row.Ranks, strings.ReplaceAll(library, " ", "_"), took)
		}
	}
}
