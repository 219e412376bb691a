//go:build !linux && !freebsd && !netbsd && !dragonfly && !darwin && !windows

package cpu

import "runtime"

// Yield lets other work run. Without a system call for it, only other goroutines benefit.
func Yield() { runtime.Gosched() }
