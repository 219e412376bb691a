//go:build !weft_portable

package onecopy

import (
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// mayCollapse heeds the system's setting, which MADV_COLLAPSE itself ignores.
var mayCollapse = sync.OnceValue(func() bool {
	const dir = "/sys/kernel/mm/transparent_hugepage/"
	enabled, _ := os.ReadFile(dir + "enabled") // without the files, the size does not match
	size, _ := os.ReadFile(dir + "hpage_pmd_size")
	return !strings.Contains(string(enabled), "[never]") && strings.TrimSpace(string(size)) == strconv.Itoa(hugePageBytes)
})

// collapse moves memory to huge pages, and reports whether it could. The run may include memory
// that is not the caller's, or no longer mapped, so it is passed by address.
func collapse(run pageRun) bool {
	const attempts, pause = 4, 200 * time.Microsecond // for a neighbour to finish a copy
	if !mayCollapse() {
		return false
	}
	for range attempts {
		_, _, errno := unix.Syscall(unix.SYS_MADVISE, uintptr(run.first*hugePageBytes), uintptr((run.end-run.first)*hugePageBytes), unix.MADV_COLLAPSE)
		if errno != unix.EAGAIN {
			return errno == 0
		}
		time.Sleep(pause)
	}
	return false
}
