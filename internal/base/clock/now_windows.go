package clock

import (
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
)

// Go's own clock steps by 0.5 to 15.6 ms here, which is longer than any spin.
var (
	kernel32  = windows.NewLazySystemDLL("kernel32.dll")
	counter   = kernel32.NewProc("QueryPerformanceCounter").Addr()
	frequency = query(kernel32.NewProc("QueryPerformanceFrequency").Addr())
	origin    = query(counter)
)

// query calls one of the two functions above, which are documented never to fail.
// LazyProc.Call would move the result to the heap.
func query(function uintptr) (result int64) {
	_, _, _ = syscall.SyscallN(function, uintptr(unsafe.Pointer(&result)))
	return result
}

// Now returns the present moment.
func Now() Time { return start + Time(duration(query(counter)-origin, frequency)) }

// duration takes whole seconds apart, since ticks times a billion overflows within minutes.
func duration(ticks, perSecond int64) time.Duration {
	return time.Duration(ticks/perSecond)*time.Second + time.Duration(ticks%perSecond*int64(time.Second)/perSecond)
}
