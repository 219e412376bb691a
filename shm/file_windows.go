package shm

import (
	"errors"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/windows"

	"github.com/weft/weft/internal/base/pages"
)

// needsFile reports whether the file must not be deleted yet: see createFile.
func (s *Segment) needsFile() bool { return s.created || !s.section.used }

// createFile makes a file that Windows deletes when its last handle closes,
// however the processes end. It is private to the user as far as dir is.
func createFile(dir string) (*os.File, error) {
	return open(filepath.Join(dir, newName()), windows.CREATE_NEW, windows.FILE_ATTRIBUTE_TEMPORARY|windows.FILE_FLAG_DELETE_ON_CLOSE)
}

func openFile(path string) (*os.File, error) {
	return open(path, windows.OPEN_EXISTING, windows.FILE_ATTRIBUTE_TEMPORARY)
}

// open bypasses os.OpenFile, which does not share the right to delete.
func open(path string, disposition, attributes uint32) (*os.File, error) {
	const share = windows.FILE_SHARE_READ | windows.FILE_SHARE_WRITE | windows.FILE_SHARE_DELETE
	name, err := windows.UTF16PtrFromString(path)
	if err != nil {
		return nil, &os.PathError{Op: "open", Path: path, Err: err}
	}
	h, err := windows.CreateFile(name, windows.GENERIC_READ|windows.GENERIC_WRITE, share, nil, disposition, attributes, 0)
	if err != nil {
		return nil, &os.PathError{Op: "open", Path: path, Err: err}
	}
	return os.NewFile(uintptr(h), path), nil
}

func mapShared(f *os.File, size int) ([]byte, error) {
	h, err := windows.CreateFileMapping(windows.Handle(f.Fd()), nil, windows.PAGE_READWRITE, 0, 0, nil)
	if err != nil {
		return nil, os.NewSyscallError("CreateFileMapping", err)
	}
	defer windows.Close(h)
	return pages.MapView(h, size)
}

func unmapShared(mem []byte) error { return pages.UnmapView(mem) }

// listCandidates returns, sorted, the names that may be those of dir's segments and their
// companions. The file system does the matching, so other files cost nothing.
func listCandidates(dir string) (names []string, err error) {
	var found windows.Win32finddata
	var h windows.Handle
	pattern, err := windows.UTF16PtrFromString(filepath.Join(dir, filePrefix+"*"+fileSuffix+"*"))
	if err == nil {
		h, err = windows.FindFirstFile(pattern, &found)
	}
	if err == nil {
		defer windows.FindClose(h) //nolint:errcheck // it only releases the handle
	}
	for ; err == nil; err = windows.FindNextFile(h, &found) {
		names = append(names, windows.UTF16ToString(found.FileName[:]))
	}
	if !errors.Is(err, windows.ERROR_NO_MORE_FILES) {
		return nil, &os.PathError{Op: "list", Path: dir, Err: err}
	}
	slices.Sort(names)
	return names, nil
}

// removeFile and removeIfAbandoned have nothing to do: see createFile.
func removeFile(string) error { return nil }

func removeIfAbandoned(string) {}

// isOwn leaves it to the system to refuse the removal of another user's file.
func isOwn(string) bool { return true }

func freeBytes(dir string) (free uint64, err error) {
	name, err := windows.UTF16PtrFromString(dir)
	if err != nil {
		return 0, err
	}
	err = windows.GetDiskFreeSpaceEx(name, &free, nil, nil)
	return free, err
}
