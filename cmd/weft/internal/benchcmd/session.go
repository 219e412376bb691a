package benchcmd

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
)

// The values of --format.
const (
	formatTable     = "table"
	formatJSON      = "json"
	formatBenchstat = "benchstat"
)

// session gathers the report, and writes it wherever the options say.
type session struct {
	options  *options
	report   report
	progress progress
}

// newSession tries the places for the results first, so that a wrong path
// does not cost a long run. An earlier JSON file keeps its contents until the end.
func newSession(o *options) (*session, error) {
	if o.plotFolder != "" {
		if err := os.MkdirAll(o.plotFolder, 0o777); err != nil {
			return nil, fmt.Errorf("--plot: %w", err)
		}
	}
	if o.jsonFile != "" {
		file, err := os.OpenFile(o.jsonFile, os.O_WRONLY|os.O_CREATE, 0o666)
		if err != nil {
			return nil, fmt.Errorf("--json: %w", err)
		}
		file.Close()
	}
	return &session{options: o, report: newReport(o.version), progress: progress{file: os.Stderr}}, nil
}

func (s *session) begin(mpis []*mpi) {
	for _, m := range mpis {
		s.report.MPIs = append(s.report.MPIs, m.String())
	}
	s.progress.clear()
	switch s.options.format {
	case formatTable:
		printTableHeading(os.Stdout, &s.report)
	case formatBenchstat:
		printBenchstatHeading(os.Stdout, &s.report)
	}
}

func (s *session) add(row reportRow) {
	s.report.Rows = append(s.report.Rows, row)
	s.progress.clear()
	switch s.options.format {
	case formatTable:
		printTableRow(os.Stdout, row, s.report.MPIs)
	case formatBenchstat:
		printBenchstatRow(os.Stdout, row, s.report.libraries())
	}
}

func (s *session) leaveOut(peer fmt.Stringer, cause error) {
	s.report.LeftOut = append(s.report.LeftOut, fmt.Sprintf("%v: %v", peer, cause))
	s.progress.clear()
	fmt.Fprintf(os.Stderr, "weft bench: leaving out %v: %v\n", peer, cause)
}

// finish writes what needs the whole report. A row that no MPI could run fails a
// comparison only now, so that the other rows are not lost.
func (s *session) finish() error {
	o := s.options
	s.report.Summary = summarize(s.report.Rows)
	if o.format == formatTable {
		s.progress.clear()
		printTableEnding(os.Stdout, &s.report)
	}
	text, err := json.MarshalIndent(s.report, "", "  ")
	if err != nil {
		return err
	}
	text = append(text, '\n')
	if o.format == formatJSON {
		_, err = os.Stdout.Write(text)
	}
	if o.jsonFile != "" {
		err = errors.Join(err, os.WriteFile(o.jsonFile, text, 0o666))
	}
	if o.plotFolder != "" && o.hasSuite() {
		err = errors.Join(err, writeRatios(o.plotFolder, &s.report))
	} else if o.plotFolder != "" {
		err = errors.Join(err, writePlots(o.plotFolder, &s.report))
	}
	for _, row := range s.report.Rows {
		if o.compare && !row.goOnly && len(row.Peers) == 0 {
			return errors.Join(err, fmt.Errorf("no MPI could run %s over %s", row.Benchmark, row.Transport))
		}
	}
	return err
}
