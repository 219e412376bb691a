package profilecmd

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/weft/weft/internal/base/callsite"
	"github.com/weft/weft/internal/bootstrap"
	"github.com/weft/weft/internal/bootstrap/settings"
	"github.com/weft/weft/internal/profile"
)

// A job is the records of one, and what has been worked out from them. Its times are in
// nanoseconds, on one clock once that has been aligned.
type job struct {
	size  int
	ranks []*rank // those that have a record, in order
	notes []string

	flows, finds []flow   // those of the second end in probes
	collectives  [][]call // each has one call for each member that has recorded it
}

type rank struct {
	*profile.Record
	number int
	sites  []callsite.Site
	offset int64 // from the record's times to the job's

	waits []*profile.Event // its calls that wait for requests, as they began
}

// A call is one event of one rank.
type call struct {
	rank *rank
	*profile.Event
}

// A flow is a message whose send and receive are both recorded.
type flow struct{ send, receive call }

func (c call) begin() int64 { return c.Begin + c.rank.offset }

// end is that of the record, for a call that never returned.
func (c call) end() int64 { return max(cmp.Or(c.End, c.rank.Alive), c.Begin) + c.rank.offset }

// done returns when the call's operation was over.
func (c call) done() int64 {
	if c.Done != 0 {
		return c.Done + c.rank.offset
	}
	return c.end()
}

// load reads the records of the latest job among those in some folders.
func load(dirs []string) (*job, error) {
	var records []*profile.Record
	var failures []error
	for _, dir := range dirs {
		paths, err := profile.Paths(dir)
		if err != nil {
			return nil, err
		}
		for _, path := range paths {
			if r, err := profile.Read(path); err != nil {
				failures = append(failures, err)
			} else if r.Wall != 0 && r.Size <= settings.MaxRanks { // or else the job never formed
				records = append(records, r)
			}
		}
	}
	if records == nil {
		return nil, cmp.Or(errors.Join(failures...), fmt.Errorf("no rank has joined a job and left a record in %s", strings.Join(dirs, " or ")))
	}
	j := newJob(records)
	for _, err := range failures[:min(len(failures), maxRows)] {
		j.notes = append(j.notes, err.Error())
	}
	return j, nil
}

func newJob(records []*profile.Record) *job {
	latest := slices.MaxFunc(records, func(a, b *profile.Record) int { return cmp.Compare(a.Wall, b.Wall) })
	j, byNumber, others := &job{size: int(latest.Size)}, make([]*profile.Record, latest.Size), 0
	for _, r := range records {
		if r.Job == latest.Job && r.Size == latest.Size {
			byNumber[r.Rank] = r
		} else {
			others++
		}
	}
	var missing, unclosed []int
	for number, r := range byNumber {
		if r == nil {
			missing = append(missing, number)
			continue
		}
		if r.Stopped == 0 {
			unclosed = append(unclosed, number)
		}
		j.ranks = append(j.ranks, newRank(r))
	}
	if others > 0 {
		j.notes = append(j.notes, fmt.Sprintf("the records of earlier jobs are left out (%d)", others))
	}
	j.noteRanks("there is no record of %s", missing)
	j.noteRanks("%s did not leave the job, so the last CPU samples are missing", unclosed)
	return j
}

func (j *job) noteRanks(format string, ranks []int) {
	if ranks != nil {
		j.notes = append(j.notes, fmt.Sprintf(format, bootstrap.NameRanks(ranks)))
	}
}

// newRank also counts the calls that never returned, up to the end of the record.
func newRank(record *profile.Record) *rank {
	r := &rank{Record: record, number: int(record.Rank)}
	for _, s := range r.Sites {
		r.sites = append(r.sites, callsite.Site{Call: profile.Text(s.Call[:]), Function: profile.Text(s.Function[:]), File: profile.Text(s.File[:]), Line: int(s.Line)})
	}
	for i := range r.Events {
		r.Alive = max(r.Alive, r.Events[i].Begin)
	}
	for i := range r.Events {
		e := &r.Events[i]
		switch {
		case e.Role == profile.SecondHalf:
			e.End = r.Events[max(i-1, 0)].End
		case e.End == 0:
			r.Sites[e.Site].Time += r.Alive - e.Begin
		}
		if e.Kind == profile.Wait {
			r.waits = append(r.waits, e)
		}
	}
	if r.InsideSince != 0 {
		r.Inside += max(r.Alive-r.InsideSince, 0)
	}
	return r
}

func (j *job) analyse() {
	j.match()
	j.align()
	var dropped uint64
	for _, r := range j.ranks {
		dropped += r.Dropped()
	}
	if dropped > 0 {
		j.notes = append(j.notes, fmt.Sprintf("the earliest %d events were dropped from the trace; the totals and the traffic include them", dropped))
	}
}

// match pairs the sends with their receives, and gathers the calls of each collective.
func (j *job) match() {
	type message struct {
		from, to int
		number   uint64
	}
	type collective struct{ comm, number uint64 }
	sends, places := map[message]call{}, map[collective]int{}
	for c := range j.calls {
		switch id := (collective{c.Comm, c.Number}); {
		case c.Number == 0:
		case c.Kind == profile.Send:
			sends[message{c.rank.number, int(c.Peer), c.Number}] = c
		case c.Kind == profile.Collective || c.Kind == profile.Exchange:
			place, known := places[id]
			if !known {
				place, places[id], j.collectives = len(j.collectives), len(j.collectives), append(j.collectives, nil)
			}
			j.collectives[place] = append(j.collectives[place], c)
		}
	}
	for c := range j.calls {
		if send, found := sends[message{int(c.Peer), c.rank.number, c.Number}]; found && c.Kind == profile.Receive {
			j.flows = append(j.flows, flow{send, c})
		} else if found && c.Kind == profile.Probe {
			j.finds = append(j.finds, flow{send, c})
		}
	}
}

func (j *job) calls(yield func(call) bool) {
	for _, r := range j.ranks {
		for i := range r.Events {
			if !yield(call{r, &r.Events[i]}) {
				return
			}
		}
	}
}

// awaiting returns the call in which the operation of c ended: c itself, or one that waits for
// requests. It reports false if the program was doing something else.
func (c call) awaiting() (call, bool) {
	if c.Done == 0 {
		return c, true
	}
	const maxLooks = 8 // past the shorter waits of other goroutines
	after, _ := slices.BinarySearchFunc(c.rank.waits, c.Done, func(e *profile.Event, t int64) int { return cmp.Compare(e.Begin, t) })
	for _, e := range slices.Backward(c.rank.waits[max(after-maxLooks, 0):after]) {
		if w := (call{c.rank, e}); w.end() >= c.done() {
			return w, true
		}
	}
	return call{}, false
}
