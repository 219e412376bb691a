//go:build !linux && !darwin && !freebsd && !windows

package shm

import (
	"errors"
	"os"
)

// Other systems have no segments, and their ranks use TCP.

func (*Segment) needsFile() bool { return false }

func createFile(string) (*os.File, error) { return nil, errors.ErrUnsupported }

func openFile(string) (*os.File, error) { return nil, errors.ErrUnsupported }

func mapShared(*os.File, int) ([]byte, error) { return nil, errors.ErrUnsupported }

func unmapShared([]byte) error { return nil }

func listCandidates(string) ([]string, error) { return nil, nil }

func removeFile(string) error { return nil }

func removeIfAbandoned(string) {}

func isOwn(string) bool { return false }

func freeBytes(string) (uint64, error) { return 0, errors.ErrUnsupported }
