package shm

import (
	"errors"
	"os"
	"path/filepath"
)

// reserve gives a file size bytes of real storage. A file that is merely long
// enough would fault, fatally, on the first page that cannot be backed.
func reserve(f *os.File, size int64) error {
	// A hopeless request is refused before it takes, even briefly, all that is left.
	if free, err := freeBytes(filepath.Dir(f.Name())); err == nil && free > 0 && uint64(size) > free {
		return errors.New("no space left on device")
	}
	if err := allocate(f, size); !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	zeros := make([]byte, min(size, 256<<10))
	for at := int64(0); at < size; at += int64(len(zeros)) {
		if _, err := f.WriteAt(zeros[:min(int64(len(zeros)), size-at)], at); err != nil {
			return err
		}
	}
	return nil
}
