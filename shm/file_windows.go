package shm

import (
	"os"
	"path/filepath"

	"golang.org/x/sys/windows"
)

// Unmapping flushes through the file's handle, so the file must stay open.
const mappingHoldsFile = false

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
