//go:build linux || freebsd || netbsd || dragonfly

package cpu

import "golang.org/x/sys/unix"

// Yield lets the operating system run another thread on this processor.
func Yield() { _, _, _ = unix.RawSyscall(unix.SYS_SCHED_YIELD, 0, 0, 0) }
