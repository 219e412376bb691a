package cpu

import (
	"runtime"
	"syscall"
)

// Yield lets the operating system run another thread on this processor. Without cgo there is
// no sched_yield, so it makes the Mach trap swtch_pri, as that function does.
func Yield() {
	const swtchPri, machClass, unixClass = 59, 1 << 24, 2 << 24
	trap := -swtchPri
	if runtime.GOARCH == "amd64" {
		trap = machClass + swtchPri - unixClass // RawSyscall adds the last
	}
	_, _, _ = syscall.RawSyscall(uintptr(trap), 0, 0, 0)
}
