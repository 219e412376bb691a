// Package clock reads monotonic time as one integer, which costs half as much
// as time.Now and fits a register.
package clock

import "time"

// Time is a moment, counted from the start of the process. It is never zero,
// so zero can mean "not set".
type Time int64

var origin = time.Now().Add(-time.Second)

// Now returns the present moment.
func Now() Time { return Time(time.Since(origin)) }

// Sub returns how long after u the moment t is.
func (t Time) Sub(u Time) time.Duration { return time.Duration(t - u) }

// Faked reports whether the caller is in a synctest bubble, whose clock alone gives no
// monotonic reading for Round to strip.
func Faked() bool {
	now := time.Now()
	return now == now.Round(0) //nolint:staticcheck // Equal ignores that reading
}
