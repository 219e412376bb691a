//go:build !windows

package shm

import "os"

// Only Windows has sections. Elsewhere a segment's file holds its memory.
type section struct{}

func (section) create(*os.File, int) []byte { return nil }

func (section) open(*os.File) ([]byte, error) { return nil, errNotSegment }

func (section) unlink() {}
