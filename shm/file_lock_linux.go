//go:build !weft_portable

package shm

import (
	"os"

	"golang.org/x/sys/unix"
)

// mappingKeepsLock reports whether a mapping is known to hold on to the open file, and so
// to its lock. On overlayfs, and others that stack, it holds a file of the layer below.
func mappingKeepsLock(f *os.File) bool {
	var st unix.Statfs_t
	if unix.Fstatfs(int(f.Fd()), &st) != nil {
		return false
	}
	switch uint32(st.Type) { //nolint:unconvert // the type differs by processor
	case unix.TMPFS_MAGIC, unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC:
		return true
	}
	return false
}
