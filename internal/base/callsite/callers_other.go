//go:build (!amd64 && !arm64) || purego

package callsite

import "runtime"

// callers fills in the return addresses of its caller's frame and those beyond, and returns how many.
func callers(stack []uintptr) int { return runtime.Callers(3, stack) }
