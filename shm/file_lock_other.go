//go:build darwin || freebsd || (linux && weft_portable)

package shm

import "os"

func mappingKeepsLock(*os.File) bool { return false }
