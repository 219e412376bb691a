//go:build !linux || weft_portable

package engine

import "time"

// alarm is a one-shot timer.
type alarm struct{ timer *time.Timer }

func newAlarm(fire func()) (*alarm, error) {
	a := &alarm{time.AfterFunc(time.Hour, fire)}
	a.timer.Stop()
	return a, nil
}

func (a *alarm) set(after time.Duration) { a.timer.Reset(after) }

func (a *alarm) stop() { a.timer.Stop() }

func (a *alarm) close() { a.stop() }
