//go:build !weft_portable

package shm

func defaultDir() string { return "/dev/shm" }
