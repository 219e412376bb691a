package shm

import "golang.org/x/sys/unix"

// keepOffDisk has changed pages written out only when memory runs short.
func keepOffDisk(mem []byte) {
	_ = unix.Madvise(mem, unix.MADV_NOSYNC) // the mapping works without it
}
