//go:build !linux || weft_portable

package shm

import "os"

func defaultDir() string { return os.TempDir() }
