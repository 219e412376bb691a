//go:build !weft_portable

package shm

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// allocate reserves pages without writing them. It goes in steps because a
// signal undoes the whole of an unfinished call, and the Go runtime sends many.
func allocate(f *os.File, size int64) error {
	const step = 4 << 20
	for at := int64(0); at < size; {
		err := unix.Fallocate(int(f.Fd()), 0, at, min(step, size-at))
		if err == nil {
			at += step
		} else if !errors.Is(err, unix.EINTR) {
			return err
		}
	}
	return nil
}
