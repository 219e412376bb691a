// Package throttle keeps an event that recurs from flooding the log with warnings.
package throttle

import (
	"log/slog"
	"time"
)

// At most so many warnings are given in each period.
const (
	burst  = 4
	period = 10 * time.Second
)

// Warnings counts those of one kind. Its zero value is ready for use.
type Warnings struct {
	since time.Time
	given int
}

// Level returns that of the next such event: a warning, unless there have lately been several.
func (w *Warnings) Level() slog.Level {
	if time.Since(w.since) > period {
		w.since, w.given = time.Now(), 0
	}
	w.given++
	if w.given > burst {
		return slog.LevelInfo
	}
	return slog.LevelWarn
}
