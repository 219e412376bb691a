package engine

import (
	"time"

	"github.com/weft/weft/internal/base/callsite"
	"github.com/weft/weft/internal/base/clock"
	"github.com/weft/weft/internal/base/list"
	"github.com/weft/weft/internal/base/pool"
	"github.com/weft/weft/internal/hang"
)

// waitLog knows the waits that have outlasted their first polls.
type waitLog struct {
	current list.List[*waitEntry]
	spare   pool.Spares[waitEntry]
	total   time.Duration // of those that are over
}

type waitEntry struct {
	node   list.Node[*waitEntry]
	signal *Signal
	began  clock.Time
	stack  callsite.Stack
}

// enter comes at a wait's first reading of the clock, which the shortest never reach.
func (l *waitLog) enter(w *wait, now clock.Time) {
	w.entry = l.spare.GetOrNew()
	w.entry.node.Value, w.entry.signal, w.entry.began = w.entry, w.signal, now
	w.entry.stack.Capture()
	l.current.PushBack(&w.entry.node)
}

func (l *waitLog) leave(w *wait) {
	l.total += max(w.now.Sub(w.entry.began), 0)
	w.entry.signal = nil
	w.entry.node.Remove()
	l.spare.Put(w.entry)
}

// Waited returns how long callers have waited, in all, beyond their first polls.
func (e *Engine) Waited() time.Duration {
	total, now := e.waits.total, clock.Now()
	for w := range e.waits.current.All() {
		total += now.Sub(w.began)
	}
	return total
}

// A Description gathers what a rank is waiting for, so that a program's own deadlock can be found.
type Description struct {
	hang.Collector
	now       clock.Time
	waits     map[*Signal][]*waitEntry
	described map[*Signal]bool
	sites     map[callsite.Stack]callsite.Site
}

// Pending describes something unfinished. Callers may be waiting for it on s, unless that is nil.
func (d *Description) Pending(s *Signal, item hang.Item) {
	if len(d.waits[s]) == 0 {
		item.State = hang.UnderWay
		d.Add(item)
		return
	}
	d.described[s] = true
	for _, w := range d.waits[s] {
		site, known := d.sites[w.stack]
		if !known {
			site = w.stack.Site()
			d.sites[w.stack] = site
		}
		item.State, item.Call, item.At, item.For = hang.Waiting, site.Call, site.String(), d.now.Sub(w.began)
		if item.What != "" || item.Call != "" {
			d.Add(item)
		}
	}
}

// Describe returns what the rank is waiting for, what it holds, and where the program's other
// goroutines are. It takes the lock itself.
func (e *Engine) Describe() hang.Part {
	d := &Description{waits: map[*Signal][]*waitEntry{}, described: map[*Signal]bool{}, sites: map[callsite.Stack]callsite.Site{}}
	for _, site := range callsite.Goroutines("engine.(*Engine).wait", "engine.(*Engine).Describe") {
		d.Add(hang.Item{State: hang.Running, Peer: hang.None, Call: site.Call, At: site.String()})
	}
	e.Lock()
	e.Poll()
	d.now = clock.Now()
	for w := range e.waits.current.All() {
		d.waits[w.signal] = append(d.waits[w.signal], w)
	}
	if e.finished != nil && !e.closed {
		d.Pending(&e.changed, hang.Item{What: "Close", Detail: "its peers do not yet hold all that it has sent", Peer: hang.None})
	} else if e.finished == nil {
		for _, layer := range e.layers {
			layer.Describe(d)
		}
	}
	for w := range e.waits.current.All() {
		if !d.described[w.signal] {
			d.Pending(w.signal, hang.Item{Peer: hang.None})
		}
	}
	e.Unlock()
	return d.Part()
}
