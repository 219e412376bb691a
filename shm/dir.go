package shm

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// DefaultDir returns the folder for segments when none is named.
//
// On Linux it is /dev/shm. On Windows it is the temporary folder, where a segment's file
// only names memory that the paging file backs. On macOS and FreeBSD it is weft-UID in
// the temporary folder, which is made if need be, so that [Sweep] has little to list. If
// that cannot be made, or is not this user's alone, the temporary folder itself serves;
// and [Open] finds a segment in either, whichever it is given.
func DefaultDir() string {
	if err := makeUserDir(); err != nil {
		return os.TempDir()
	}
	return defaultDir()
}

// orDefault also checks a default that was chosen earlier, since temporary files get cleaned.
func orDefault(dir string) string {
	if isDefault(dir) {
		return DefaultDir()
	}
	return dir
}

func isDefault(dir string) bool { return dir == "" || dir == userDir() }

func isTempDir(dir string) bool { return filepath.Clean(dir) == filepath.Clean(os.TempDir()) }

// findFile opens a segment's file. The temporary folder and the user's folder within it
// stand for each other, since either may be the default.
func findFile(dir, name string) (*os.File, error) {
	dir = orDefault(dir)
	f, err := openFile(filepath.Join(dir, name))
	if !errors.Is(err, fs.ErrNotExist) || userDir() == "" {
		return f, err
	}
	other := os.TempDir()
	if isTempDir(dir) {
		other = defaultDir()
	} else if dir != userDir() {
		return nil, err
	}
	if f, otherErr := openFile(filepath.Join(other, name)); otherErr == nil {
		return f, nil
	}
	return nil, err
}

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
	if isDefault(dir) {
		return sweep(defaultDir())
	}
	if isTempDir(dir) && defaultDir() == userDir() {
		return errors.Join(sweep(dir), sweep(userDir()))
	}
	return sweep(dir)
}

func sweep(dir string) error {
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
