//go:build race

// Package race tells the race detector about ordering that it cannot see.
//
// The detector ignores mapped memory and raw system calls, so it would report
// two ranks of one process whose accesses a message orders. A sender calls
// Release before it publishes, and a receiver calls Acquire after it notices.
// Without the detector both calls compile to nothing.
package race

import "sync/atomic"

// Enabled reports whether the race detector is compiled in.
const Enabled = true

var edge atomic.Uint32

// Release orders what the caller has done before every later Acquire.
func Release() { edge.Add(1) }

// Acquire orders every earlier Release before what the caller does next.
func Acquire() { edge.Load() }
