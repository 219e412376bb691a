//go:build !linux && !darwin && !freebsd && !windows

package shm

import (
	"errors"
	"os"
)

// Other systems have no segments, and their ranks use TCP.

const mappingHoldsFile = false

func createFile(string) (*os.File, error) { return nil, errors.ErrUnsupported }

func openFile(string) (*os.File, error) { return nil, errors.ErrUnsupported }

func removeFile(string) error { return nil }

func removeIfAbandoned(string) {}

func isOwn(string) bool { return false }

func freeBytes(string) (uint64, error) { return 0, errors.ErrUnsupported }
