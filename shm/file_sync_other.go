//go:build linux || darwin

package shm

// keepOffDisk has no means on these systems, beyond the choice of folder.
func keepOffDisk([]byte) {}
