package benchcmd

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"
)

// report is all that one run of the command found. It is the JSON output, and
// every other output is drawn from it.
type report struct {
	Arguments []string    `json:"arguments"`
	Date      time.Time   `json:"date"`
	Machine   machine     `json:"machine"`
	Weft      string      `json:"weft"`
	MPIs      []string    `json:"mpis,omitempty"`
	Limits    []limit     `json:"limits,omitempty"`
	Rows      []reportRow `json:"rows"`
	Summary   *summary    `json:"summary,omitempty"`
	LeftOut   []string    `json:"left_out,omitempty"`
}

// A summary is of the rows that an MPI has run, by their ratios of means.
type summary struct {
	Rows          int     `json:"rows"`
	GeometricMean float64 `json:"geometric_mean"`
	Worst         int     `json:"worst"` // its place in the report's rows
}

// summarize returns nil if no row has a peer.
func summarize(rows []reportRow) *summary {
	s, logs := summary{Worst: -1}, 0.0
	for i, row := range rows {
		if len(row.Peers) == 0 || row.RatioOfMeans <= 0 {
			continue
		}
		s.Rows, logs = s.Rows+1, logs+math.Log(row.RatioOfMeans)
		if s.Worst < 0 || row.RatioOfMeans > rows[s.Worst].RatioOfMeans {
			s.Worst = i
		}
	}
	if s.Rows == 0 {
		return nil
	}
	s.GeometricMean = math.Exp(logs / float64(s.Rows))
	return &s
}

type machine struct {
	OS         string `json:"os"`
	Arch       string `json:"arch"`
	Processors int    `json:"processors"`
	CPU        string `json:"cpu,omitempty"`
	Memory     string `json:"memory,omitempty"`
	Kernel     string `json:"kernel,omitempty"`
}

type reportRow struct {
	Benchmark    string    `json:"benchmark"`
	Transport    string    `json:"transport"`
	Bytes        int       `json:"bytes"`
	Ranks        int       `json:"ranks"`
	Unit         string    `json:"unit"`
	Weft         score     `json:"weft"`
	Peers        []score   `json:"peers,omitempty"` // every MPI with each of its settings, the fastest first
	Ratio        float64   `json:"ratio,omitempty"`
	RatioByRound []float64 `json:"ratio_by_round,omitempty"`
	RatioOfBest  float64   `json:"ratio_of_best,omitempty"`  // of weft's fastest round to the fastest of any peer
	RatioOfMeans float64   `json:"ratio_of_means,omitempty"` // of weft's mean time to the least of any peer's, or else to the baseline's

	Baseline        *score  `json:"baseline,omitempty"`          // weft's, on the work that its settings name
	RatioToBaseline float64 `json:"ratio_to_baseline,omitempty"` // of the mean times
	goOnly          bool
}

// score is one contender's part of a row. The figures are in the row's unit.
// Median and P99 are each the median of what the rounds gave for it, and Mean is by total time.
type score struct {
	Library    string    `json:"library"`
	Settings   string    `json:"settings,omitempty"`
	Median     float64   `json:"median"`
	P99        float64   `json:"p99"`
	Mean       float64   `json:"mean"`
	Best       float64   `json:"best"`        // the median of the fastest round
	Rounds     []float64 `json:"ns_by_round"` // the median time of an operation
	MeanRounds []float64 `json:"mean_ns_by_round"`
}

func newReport(version string) report {
	kernel, _ := os.ReadFile("/proc/sys/kernel/osrelease") // only Linux has it
	return report{
		Arguments: os.Args[1:],
		Date:      time.Now().UTC().Truncate(time.Second),
		Weft:      version,
		Machine: machine{
			OS: runtime.GOOS, Arch: runtime.GOARCH, Processors: runtime.NumCPU(),
			CPU:    procField("/proc/cpuinfo", "model name"),
			Memory: procField("/proc/meminfo", "MemTotal"),
			Kernel: strings.TrimSpace(string(kernel)),
		},
	}
}

// procField returns the value of the first line "name: value", if there is one.
func procField(file, name string) string {
	text, _ := os.ReadFile(file) // only Linux has it
	for line := range strings.Lines(string(text)) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == name {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

// newReportRow sums up the rounds of the job's i-th row.
func newReportRow(job jobSpec, i int, weft *contender, peers []*contender) reportRow {
	row := job.rows[i]
	r := reportRow{Benchmark: row.Name, Transport: job.transport, Bytes: row.size, Ranks: job.ranks, Weft: newScore(weft, row, i)}
	_, r.Unit = row.figure(1)
	r.goOnly = !job.hasTwin()
	if job.tls {
		r.Transport = "tls"
	}
	for _, c := range peers {
		s := newScore(c, row, i)
		var ratio float64
		if s.meanTime() > 0 {
			ratio = r.Weft.meanTime() / s.meanTime()
		}
		if c.baseline {
			s.Settings = fmt.Sprintf("%s, %d ranks", job.baseline.rows[i].Name, job.baseline.ranks)
			r.Baseline, r.RatioToBaseline = &s, ratio
		} else {
			r.Peers, r.RatioOfMeans = append(r.Peers, s), max(r.RatioOfMeans, ratio)
		}
	}
	if len(r.Peers) == 0 {
		r.RatioOfMeans = r.RatioToBaseline
		return r
	}
	slices.SortStableFunc(r.Peers, func(a, b score) int { return cmp.Compare(median(a.Rounds), median(b.Rounds)) })
	fastest := r.Peers[0].Rounds
	r.Ratio = median(r.Weft.Rounds) / median(fastest)
	r.RatioByRound = ratios(r.Weft.Rounds, fastest)
	r.RatioOfBest = slices.Min(r.Weft.Rounds) / slices.Min(atItsBest(r.Peers).Rounds)
	return r
}

// atItsBest returns the score that has the fastest single round.
func atItsBest(scores []score) score {
	return slices.MinFunc(scores, func(a, b score) int { return cmp.Compare(slices.Min(a.Rounds), slices.Min(b.Rounds)) })
}

func newScore(c *contender, row rowSpec, i int) score {
	var medians, p99s, means []float64
	for _, results := range c.rounds {
		medians, p99s, means = append(medians, results[i].Median), append(p99s, results[i].P99), append(means, results[i].Mean)
	}
	figure := func(nanoseconds float64) float64 {
		value, _ := row.figure(nanoseconds)
		return value
	}
	return score{c.library(), c.tuning.name, figure(median(medians)), figure(median(p99s)), figure(mean(means)), figure(slices.Min(medians)), medians, means}
}

// meanTime returns the nanoseconds of an operation, if each round had done as many.
func (s score) meanTime() float64 { return mean(s.MeanRounds) }

// leastTime returns the score with the least total time.
func leastTime(scores []score) score {
	return slices.MinFunc(scores, func(a, b score) int { return cmp.Compare(a.meanTime(), b.meanTime()) })
}

func (r rowSpec) figure(nanoseconds float64) (value float64, unit string) {
	if r.Name == startupName {
		return nanoseconds / 1e6, "ms"
	}
	return r.Figure(r.size, nanoseconds)
}

// libraries returns the names of weft and of each MPI.
func (r *report) libraries() []string { return append([]string{weftName}, r.MPIs...) }

// scoresOf returns a library's scores, that of its fastest settings first.
func (r reportRow) scoresOf(library string) []score {
	return slices.DeleteFunc(append([]score{r.Weft}, r.Peers...), func(s score) bool { return s.Library != library })
}

// scoreOf returns a library's score with the settings that were fastest in this row.
func (r reportRow) scoreOf(library string) (s score, ran bool) {
	if scores := r.scoresOf(library); len(scores) > 0 {
		return scores[0], true
	}
	return s, false
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

func mean(values []float64) float64 {
	sum := 0.0
	for _, v := range values {
		sum += v
	}
	return sum / float64(len(values))
}

// ratios divides each round's time by another contender's in that round.
func ratios(times, others []float64) (all []float64) {
	for round, took := range times {
		all = append(all, took/others[round])
	}
	return all
}
