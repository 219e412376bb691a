package profilecmd

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/weft/weft/internal/base/callsite"
)

// maxRows bounds each table.
const maxRows = 8

func (j *job) summarise(out io.Writer) {
	blamed := j.blame()
	fmt.Fprintln(out, j.conclusion(blamed))
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	j.listRanks(table, blamed)
	fmt.Fprintln(table)
	j.listSites(table)
	_ = table.Flush() // the summary is written to memory
	for _, note := range j.notes {
		fmt.Fprintln(out, "note:", note)
	}
}

func (j *job) conclusion(blamed map[*rank]int64) string {
	var total int64
	for _, t := range blamed {
		total += t
	}
	from, until := j.window()
	period := "in " + duration(until)
	if from > 0 {
		period = fmt.Sprintf("in the last %s of %s", duration(until-from), duration(until))
	}
	if total == 0 {
		return period + ", no rank was seen to wait for another"
	}
	worst := slices.MaxFunc(j.ranks, func(a, b *rank) int { return cmp.Compare(blamed[a], blamed[b]) })
	return fmt.Sprintf("%s, the others waited most for rank %d: %s of the %s that ranks waited for each other", period, worst.number, duration(blamed[worst]), duration(total))
}

// listRanks lists, of many, those most waited for and the two with the extreme shares.
func (j *job) listRanks(table io.Writer, blamed map[*rank]int64) {
	listed := slices.Clone(j.ranks)
	if len(listed) > 2*maxRows {
		byShare := func(a, b *rank) int { return cmp.Compare(inside(&a.Header), inside(&b.Header)) }
		slices.SortStableFunc(listed, func(a, b *rank) int { return cmp.Compare(blamed[b], blamed[a]) })
		listed = append(listed[:maxRows-2], slices.MinFunc(j.ranks, byShare), slices.MaxFunc(j.ranks, byShare))
		slices.SortFunc(listed, func(a, b *rank) int { return a.number - b.number })
		listed = slices.Compact(listed)
	}
	fmt.Fprintln(table, "rank\ttime\tin weft\twaited for")
	for _, r := range listed {
		fmt.Fprintf(table, "%d\t%s\t%.0f%%\t%s\n", r.number, duration(r.Alive), 100*inside(&r.Header), duration(blamed[r]))
	}
	if rest := len(j.ranks) - len(listed); rest > 0 {
		var alive, share float64
		var waited int64
		for _, r := range j.ranks {
			if !slices.Contains(listed, r) {
				alive, share, waited = alive+float64(r.Alive), share+inside(&r.Header), waited+blamed[r]
			}
		}
		fmt.Fprintf(table, "mean of %d more\t%s\t%.0f%%\t%s\n", rest, duration(int64(alive)/int64(rest)), 100*share/float64(rest), duration(waited/int64(rest)))
	}
}

func (j *job) listSites(table io.Writer) {
	type total struct{ calls, bytes, time int64 }
	totals := map[callsite.Site]total{}
	for _, r := range j.ranks {
		for i, s := range r.Sites {
			t := totals[r.sites[i]]
			totals[r.sites[i]] = total{t.calls + s.Calls, t.bytes + s.Bytes, t.time + s.Time}
		}
	}
	sites := slices.SortedFunc(maps.Keys(totals), func(a, b callsite.Site) int {
		return cmp.Or(cmp.Compare(totals[b].time, totals[a].time), cmp.Compare(a.String(), b.String()))
	})
	fmt.Fprintln(table, "line\tcall\tcalls\tbytes\ttime")
	for _, s := range sites[:min(len(sites), maxRows)] {
		t := totals[s]
		fmt.Fprintf(table, "%s\t%s\t%d\t%s\t%s\n", printable(cmp.Or(s.String(), "-")), printable(s.Call), t.calls, size(t.bytes), duration(t.time))
	}
}

// printable keeps a name from the program from being taken for a terminal's command, or for a column.
func printable(name string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return '?'
		}
		return r
	}, name)
}

// duration keeps three digits.
func duration(ns int64) string {
	unit := time.Nanosecond
	for time.Duration(ns)/unit >= 1000 {
		unit *= 10
	}
	return time.Duration(ns).Round(unit).String()
}

func size(bytes int64) string {
	n, units := float64(bytes), []string{"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"}
	for n >= 999.5 {
		n, units = n/1024, units[1:]
	}
	return fmt.Sprintf("%.3g %s", n, units[0])
}
