//go:build !darwin && !freebsd && !(linux && weft_portable)

package settings

import "github.com/weft/weft/shm"

func defaultShmDir() string { return shm.DefaultDir() }
