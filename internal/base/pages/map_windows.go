package pages

import (
	"os"
	"unsafe"

	"golang.org/x/sys/windows"
)

// Package mmap is not used here, since it flushes whatever it unmaps, under a lock that
// the whole process shares.

const canMap = true

func mapPages(size int) ([]byte, error) {
	at, err := windows.VirtualAlloc(0, uintptr(size), windows.MEM_RESERVE|windows.MEM_COMMIT, windows.PAGE_READWRITE)
	if err != nil {
		return nil, os.NewSyscallError("VirtualAlloc", err)
	}
	return bytesAt(at, size), nil
}

func unmapPages(mem []byte) {
	_ = windows.VirtualFree(addressOf(mem), 0, windows.MEM_RELEASE) // the memory then stays, which harms nothing else
}

// MapView maps the first size bytes of a section for reading and writing. Size must be
// positive. The view outlives the section's handle.
func MapView(section windows.Handle, size int) ([]byte, error) {
	at, err := windows.MapViewOfFile(section, windows.FILE_MAP_WRITE, 0, 0, uintptr(size))
	if err != nil {
		return nil, os.NewSyscallError("MapViewOfFile", err)
	}
	return bytesAt(at, size), nil
}

// UnmapView ends a view that MapView returned, and writes nothing to disk.
func UnmapView(mem []byte) error {
	return os.NewSyscallError("UnmapViewOfFile", windows.UnmapViewOfFile(addressOf(mem)))
}

// Windows gives and takes addresses as integers. That is safe outside the heap, where
// nothing is moved or collected.
func bytesAt(at uintptr, size int) []byte { return unsafe.Slice((*byte)(unsafe.Add(nil, at)), size) }

func addressOf(mem []byte) uintptr { return uintptr(unsafe.Pointer(&mem[0])) }
