// Package clock reads monotonic time as one integer, which costs half as much
// as time.Now and fits a register. It steps by a microsecond or less on every
// system, which package time does not on Windows.
package clock

import "time"

// Time is a moment, counted from the start of the process. It is never zero,
// so zero can mean "not set".
type Time int64

// start is the moment at which the process starts.
const start = Time(time.Second)

// Sub returns how long after u the moment t is.
func (t Time) Sub(u Time) time.Duration { return time.Duration(t - u) }

// Faked reports whether the caller is in a synctest bubble, whose clock alone gives no
// monotonic reading for Round to strip.
func Faked() bool {
	now := time.Now()
	return now == now.Round(0) //nolint:staticcheck // Equal ignores that reading
}
