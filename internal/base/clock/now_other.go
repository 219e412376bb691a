//go:build !windows

package clock

import "time"

var origin = time.Now().Add(-time.Duration(start))

// Now returns the present moment.
func Now() Time { return Time(time.Since(origin)) }
