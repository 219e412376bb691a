package profilecmd

import (
	"encoding/json"
	"fmt"
	"io"

	"github.com/weft/weft/internal/profile"
)

// A traceEvent is one of Chrome's Trace Event Format. Its times are in microseconds.
type traceEvent struct {
	Name     string     `json:"name"`
	Phase    string     `json:"ph"`
	Category string     `json:"cat,omitempty"`
	Process  int        `json:"pid"`
	Thread   int        `json:"tid"`
	Time     float64    `json:"ts"`
	Duration *float64   `json:"dur,omitempty"`
	ID       int        `json:"id,omitempty"`
	Binding  string     `json:"bp,omitempty"`
	Args     *traceArgs `json:"args,omitempty"`
}

type traceArgs struct {
	Name  string `json:"name,omitempty"`
	Index *int   `json:"sort_index,omitempty"`

	At         string `json:"at,omitempty"`
	Function   string `json:"in,omitempty"`
	Peer       *int32 `json:"peer,omitempty"`
	Tag        *int32 `json:"tag,omitempty"`
	Bytes      int64  `json:"bytes,omitempty"`
	Collective uint64 `json:"collective,omitempty"`
	Outcome    string `json:"outcome,omitempty"`
}

func micros(ns int64) float64 { return float64(ns) / 1000 }

// A rank's process has its number. Its threads are tracks, and one more for the receives that ended
// while no call waited for them. Viewers tell threads apart by their ids alone, and take 0 for the system's.
const arrivalsTrack = -1

func (j *job) thread(r *rank, track int) int { return (track+2)*j.size + r.number }

func (j *job) writeTrace(w io.Writer) (err error) {
	notes, _ := json.Marshal(append([]string{}, j.notes...)) // they are only strings
	fmt.Fprintf(w, `{"displayTimeUnit":"ns","otherData":{"notes":%s},"traceEvents":[`+"\n", notes)
	encoder, separator := json.NewEncoder(w), ""
	type thread struct {
		*rank
		track int
	}
	named := map[thread]bool{}
	write := func(e traceEvent) {
		if _, err = io.WriteString(w, separator); err == nil {
			separator, err = ",", encoder.Encode(&e)
		}
	}
	add := func(r *rank, track int, e traceEvent) {
		e.Process, e.Thread = r.number, j.thread(r, track)
		if !named[thread{r, track}] {
			named[thread{r, track}] = true
			write(traceEvent{Name: "thread_name", Phase: "M", Process: e.Process, Thread: e.Thread, Args: &traceArgs{Name: trackName(track)}})
		}
		write(e)
	}
	for _, r := range j.ranks {
		add(r, 0, traceEvent{Name: "process_name", Phase: "M", Args: &traceArgs{Name: fmt.Sprintf("rank %d on %s", r.number, profile.Text(r.Host[:]))}})
		add(r, 0, traceEvent{Name: "process_sort_index", Phase: "M", Args: &traceArgs{Index: &r.number}})
	}
	for c := range j.calls {
		if c.Role != profile.SecondHalf {
			add(c.rank, int(c.Track), slice(c, c.begin(), c.end()))
		}
	}
	for i, f := range j.flows {
		if f.receive.Outcome == profile.Unknown {
			continue
		}
		// Each end is just inside its slice, since on the edge it could be taken for the neighbour's.
		track, at := arrivalsTrack, f.receive.done()
		if c, ok := f.receive.awaiting(); ok {
			track, at = int(c.Track), max(at-1, c.begin())
		} else {
			add(f.receive.rank, track, slice(f.receive, at, at+1))
		}
		add(f.send.rank, int(f.send.Track), traceEvent{Name: "message", Phase: "s", Category: "message", ID: i + 1, Time: micros(min(f.send.begin()+1, f.send.end()))})
		add(f.receive.rank, track, traceEvent{Name: "message", Phase: "f", Category: "message", ID: i + 1, Time: micros(at), Binding: "e"})
	}
	fmt.Fprintln(w, "]}")
	return err
}

func trackName(track int) string {
	switch track {
	case arrivalsTrack:
		return "arrivals"
	case 0:
		return "calls"
	}
	return fmt.Sprint("calls at the same time, ", track)
}

func slice(c call, begin, end int64) traceEvent {
	site := c.rank.sites[c.Site]
	args := &traceArgs{At: site.String(), Function: site.Function, Bytes: c.Bytes}
	if c.Peer >= 0 {
		args.Peer = &c.Peer
	}
	if c.Tag >= 0 {
		args.Tag = &c.Tag
	}
	if c.Kind == profile.Collective || c.Kind == profile.Exchange {
		args.Collective = c.Number
	}
	if c.End == 0 {
		args.Outcome = "never returned"
	} else if c.Outcome == profile.Failed {
		args.Outcome = "failed"
	}
	return traceEvent{Name: site.Call, Phase: "X", Time: micros(begin), Duration: new(micros(end - begin)), Args: args}
}
