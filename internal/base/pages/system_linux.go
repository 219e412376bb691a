//go:build !weft_portable

package pages

import "golang.org/x/sys/unix"

// onLinux selects what only Linux needs, or has.
const onLinux = true

// adviseHugePages serves the many systems that give huge pages only on request.
func adviseHugePages(mem []byte) {
	const leastBytes = 4 << 20 // which hold a huge page of 2 MiB wherever they start
	if len(mem) >= leastBytes {
		_ = unix.Madvise(mem, unix.MADV_HUGEPAGE) // fails where there are none
	}
}
