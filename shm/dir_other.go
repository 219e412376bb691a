//go:build !linux && !darwin && !freebsd

package shm

import "os"

func defaultDir() string { return os.TempDir() }

func userDir() string { return "" }

func makeUserDir() error { return nil }
