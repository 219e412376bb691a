package shm

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// allocate reserves blocks without writing them, which would send them all to the disk.
func allocate(f *os.File, size int64) error {
	request := unix.Fstore_t{Flags: unix.F_ALLOCATEALL, Posmode: unix.F_PEOFPOSMODE, Length: size}
	if unix.FcntlFstore(f.Fd(), unix.F_PREALLOCATE, &request) != nil {
		return errors.ErrUnsupported // if it is room that is lacking, writing zeros says so
	}
	return f.Truncate(size)
}
