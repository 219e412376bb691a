//go:build !weft_portable

package cpu

import (
	"os"
	"runtime"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// YieldAfterSleep is Yield for a goroutine that has just been woken and may
// now spin. It goes through the Go scheduler, which restarts the runtime's
// monitor thread and so lets another thread return to the network poller.
func YieldAfterSleep() { _, _, _ = unix.Syscall(unix.SYS_SCHED_YIELD, 0, 0, 0) }

// moveAway takes the calling thread to another of the processors that it may run on.
func moveAway() {
	move(func(allowed unix.CPUSet, current int) unix.CPUSet {
		allowed.Clear(current)
		return allowed
	})
}

// moveTo takes the calling thread to the nth processor that it may run on, provided that
// there are so many in all, which is more than n. It reports whether the thread was elsewhere.
func moveTo(n, of int) bool {
	return move(func(allowed unix.CPUSet, _ int) (target unix.CPUSet) {
		if allowed.Count() != of {
			return target
		}
		for cpu := 0; n >= 0; cpu++ {
			if allowed.IsSet(cpu) {
				target.Zero()
				target.Set(cpu)
				n--
			}
		}
		return target
	})
}

// move takes the calling thread to one of the chosen processors, unless it is on one or
// there are none, and leaves it as free as it was. It reports whether it did.
func move(choose func(allowed unix.CPUSet, current int) unix.CPUSet) bool {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var allowed unix.CPUSet
	var current uint32
	_, _, errno := unix.RawSyscall(unix.SYS_GETCPU, uintptr(unsafe.Pointer(&current)), 0, 0) // x/sys has no wrapper
	if errno != 0 || unix.SchedGetaffinity(0, &allowed) != nil {
		return false
	}
	chosen := choose(allowed, int(current))
	if chosen.Count() == 0 || chosen.IsSet(int(current)) || unix.SchedSetaffinity(0, &chosen) != nil {
		return false
	}
	_ = unix.SchedSetaffinity(0, &allowed) // a superset of what has just been accepted
	return true
}

// Allowed returns the processors that this process may run on.
func Allowed() Set {
	var mask unix.CPUSet
	if unix.SchedGetaffinity(0, &mask) != nil {
		return all()
	}
	var s Set
	for cpu, left := 0, mask.Count(); left > 0; cpu++ {
		if mask.IsSet(cpu) {
			s.put(cpu)
			left--
		}
	}
	return s
}

// Machine names the kernel that schedules this process. Containers on one
// machine get the same name, since they compete for the same processors.
func Machine() string {
	if id, err := os.ReadFile("/proc/sys/kernel/random/boot_id"); err == nil {
		return strings.TrimSpace(string(id))
	}
	name, _ := os.Hostname() // with no name, ranks count as neighbours, which only makes them yield more
	return name
}
