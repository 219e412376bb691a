//go:build (!linux && !darwin) || (linux && weft_portable)

package shm

import (
	"errors"
	"os"
)

// allocate leaves it to reserve to write zeros, which works on any system.
func allocate(*os.File, int64) error { return errors.ErrUnsupported }
