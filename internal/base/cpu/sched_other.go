//go:build !linux || weft_portable

package cpu

import (
	"os"
)

// OwnQuota returns no quota, since only Linux has cgroups.
func OwnQuota() Quota { return Quota{} }

// YieldAfterSleep is Yield for a goroutine that has just been woken.
func YieldAfterSleep() {}

// Only Linux lets a thread choose its processor.

func moveAway()            {}
func moveTo(_, _ int) bool { return false }

// Allowed returns the processors that this process may run on.
func Allowed() Set { return all() }

// Machine names the kernel that schedules this process.
func Machine() string {
	name, _ := os.Hostname() // with no name, ranks count as neighbours, which only makes them yield more
	return name
}
