package shm

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// DefaultDir returns the folder for segments when none is named: /dev/shm on
// Linux, and the temporary folder elsewhere. On Windows a segment's file there
// only names memory that the paging file backs.
func DefaultDir() string { return defaultDir() }

func orDefault(dir string) string { return cmp.Or(dir, DefaultDir()) }

func newName() string { return filePrefix + rand.Text() + fileSuffix }

func isSegmentName(name string) bool {
	id, prefixed := strings.CutPrefix(name, filePrefix)
	id, suffixed := strings.CutSuffix(id, fileSuffix)
	return prefixed && suffixed && id != "" && strings.Trim(id, "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567") == ""
}

// FreeBytes returns how much room there is for segments in dir, or in [DefaultDir]
// if dir is empty.
func FreeBytes(dir string) (uint64, error) { return freeBytes(orDefault(dir)) }

func describeFree(dir string) string {
	free, err := freeBytes(dir)
	if err != nil {
		return ""
	}
	return fmt.Sprintf(", which has %d free", free)
}

// Sweep removes the segments in dir that this user's dead processes left
// behind, and spares those of live ones. A file named after a segment, with a
// further extension, goes with it.
func Sweep(dir string) error {
	dir = orDefault(dir)
	names, err := listCandidates(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("shm: %w", err)
	}
	// Names are sorted, so a segment is dealt with before its companions.
	for _, name := range names {
		path := filepath.Join(dir, name)
		if isSegmentName(name) {
			removeIfAbandoned(path)
		} else if owner := strings.TrimSuffix(path, filepath.Ext(path)); isSegmentName(filepath.Base(owner)) {
			if _, err := os.Lstat(owner); errors.Is(err, fs.ErrNotExist) && isOwn(path) {
				_ = os.Remove(path) // another sweep may have come first
			}
		}
	}
	return nil
}
