//go:build (amd64 || arm64) && !purego

package callsite

// callers fills a stack that has room with return addresses, from its own on, and returns
// how many. It follows the frame pointers, for as long as they point into the goroutine's stack:
// under a call from C they lead out of it.
//
//go:noescape
func callers(stack []uintptr) int
