//go:build (!amd64 && !arm64) || purego

package callsite

import "runtime"

// callers fills a stack with return addresses, from its own on, and returns how many.
func callers(stack []uintptr) int { return runtime.Callers(2, stack) }
