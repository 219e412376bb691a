package engine

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weft/weft/internal/base/clock"
)

// maxLines bounds each part of a description.
const maxLines = 16

// A Description says what a rank is waiting for, so that a program's own deadlock
// can be found.
type Description struct {
	now                    clock.Time
	waiting, pending, held part
}

type part struct {
	lines []string
	more  int
}

// add keeps a line if there is room. It formats nothing otherwise.
func (p *part) add(line func() string) {
	if len(p.lines) == maxLines {
		p.more++
	} else {
		p.lines = append(p.lines, line())
	}
}

// Pending describes something unfinished, for which callers may be waiting on s.
func (d *Description) Pending(s *Signal, format string, args ...any) {
	if s.waiters == 0 {
		d.pending.add(func() string { return "has under way: " + fmt.Sprintf(format, args...) })
		return
	}
	since := cmp.Or(s.since, d.now)
	d.waiting.add(func() string {
		return fmt.Sprintf("has waited %v in ", d.now.Sub(since).Round(time.Millisecond)) + fmt.Sprintf(format, args...)
	})
}

// Waiting is Pending for a call that only counts while somebody waits on s.
func (d *Description) Waiting(s *Signal, call string) {
	if s.waiters > 0 {
		d.Pending(s, "%s", call)
	}
}

// Holds describes something that has arrived and that nothing has asked for.
func (d *Description) Holds(format string, args ...any) {
	d.held.add(func() string { return "holds, unmatched, " + fmt.Sprintf(format, args...) })
}

// Describe returns what the rank is waiting for and what it holds, a line for each.
// It takes the lock itself.
func (e *Engine) Describe() string {
	e.Lock()
	defer e.Unlock()
	e.Poll()
	d := &Description{now: clock.Now()}
	if e.finished != nil {
		d.Pending(&e.changed, "Close, until its peers hold what it has sent")
	} else {
		for _, layer := range e.layers {
			layer.Describe(d)
		}
	}
	var lines []string
	if len(d.waiting.lines) == 0 && e.sleeping.Empty() && e.standby.Empty() && !e.attended() {
		lines = append(lines, "is in no call that waits")
	}
	slices.Sort(d.pending.lines)
	for _, p := range []*part{&d.waiting, &d.pending, &d.held} {
		lines = append(lines, p.lines...)
		if p.more > 0 {
			lines = append(lines, fmt.Sprintf("and %d more", p.more))
		}
	}
	if len(lines) == 0 {
		return "is waiting for one of several requests"
	}
	return strings.Join(lines, "\n")
}
