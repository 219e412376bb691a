//go:build !weft_portable

package shm

func defaultDir() string { return "/dev/shm" }

func userDir() string { return "" }

func makeUserDir() error { return nil }
