//go:build !race

// Package race tells the race detector about ordering that it cannot see.
// Without the detector it does nothing.
package race

// Enabled reports whether the race detector is compiled in.
const Enabled = false

// Release does nothing.
func Release() {}

// Acquire does nothing.
func Acquire() {}
