//go:build linux || darwin || freebsd

package shm

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/edsrzf/mmap-go"
	"golang.org/x/sys/unix"
)

// needsFile reports whether closing the file would drop the lock that createFile took,
// while a sweep can still find it.
func (s *Segment) needsFile() bool { return s.created && !mappingKeepsLock(s.file) }

// createFile makes an empty file and locks it. The system drops the lock when
// this process ends, which is how Sweep tells the living from the dead.
func createFile(dir string) (*os.File, error) {
	for {
		f, err := open(filepath.Join(dir, newName()), unix.O_CREAT|unix.O_EXCL)
		if err != nil {
			return nil, err
		}
		var st unix.Stat_t
		if err = unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB); err == nil {
			err = unix.Fstat(int(f.Fd()), &st)
		}
		if err == nil && st.Nlink > 0 {
			return f, nil
		}
		f.Close()
		_ = os.Remove(f.Name())
		if err != nil && !errors.Is(err, unix.EWOULDBLOCK) {
			return nil, os.NewSyscallError("flock", err)
		}
		// A sweep took the file in the moment before it was locked.
	}
}

func openFile(path string) (*os.File, error) { return open(path, 0) }

// open bypasses os.OpenFile, which would offer the file to the network poller.
func open(path string, flags int) (*os.File, error) {
	fd, err := unix.Open(path, flags|unix.O_RDWR|unix.O_CLOEXEC|unix.O_NOFOLLOW, 0o600)
	if err != nil {
		return nil, &os.PathError{Op: "open", Path: path, Err: err}
	}
	return os.NewFile(uintptr(fd), path), nil
}

func mapShared(f *os.File, size int) ([]byte, error) {
	mem, err := mmap.MapRegion(f, size, mmap.RDWR, 0, 0)
	if err == nil {
		keepOffDisk(mem)
	}
	return mem, err
}

func unmapShared(mem []byte) error { return (*mmap.MMap)(&mem).Unmap() }

// listCandidates returns, among others, the names of dir's segments and their companions, sorted.
func listCandidates(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names, err
}

func removeFile(path string) error { return os.Remove(path) }

func removeIfAbandoned(path string) {
	f, err := openFile(path)
	if err != nil {
		return
	}
	defer f.Close()
	var st unix.Stat_t
	fd := int(f.Fd())
	if unix.Fstat(fd, &st) == nil && st.Uid == uint32(os.Geteuid()) && unix.Flock(fd, unix.LOCK_EX|unix.LOCK_NB) == nil {
		_ = os.Remove(path) // another sweep may have come first
	}
}

// isOwn reports whether a file is this user's. Root could remove anyone's.
func isOwn(path string) bool {
	var st unix.Stat_t
	return unix.Lstat(path, &st) == nil && st.Uid == uint32(os.Geteuid())
}

func freeBytes(dir string) (uint64, error) {
	var st unix.Statfs_t
	if err := unix.Statfs(dir, &st); err != nil {
		return 0, err
	}
	return uint64(max(st.Bavail, 0)) * uint64(st.Bsize), nil //nolint:unconvert // the types differ by system
}
