package cpu

import (
	"syscall"
	"time"

	"golang.org/x/sys/windows"
)

var switchToThread = windows.NewLazySystemDLL("kernel32.dll").NewProc("SwitchToThread")

// Yield lets the operating system run another thread on this processor.
func Yield() { _, _, _ = syscall.SyscallN(switchToThread.Addr()) }

// syscallTime is the most that a Yield takes if no other thread runs.
func syscallTime() time.Duration { return time.Microsecond }
