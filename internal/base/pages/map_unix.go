//go:build unix

package pages

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

const canMap = true

// mapPages makes a private mapping, since a shared one is slower to touch and gets no
// huge pages. The system joins private mappings that meet, and freeing a buffer from the
// middle of such a run would add a mapping that nobody has claimed. So each is followed
// by a gap, which takes pointers: only whole slices can be unmapped.
func mapPages(size int) ([]byte, error) {
	page := uintptr(os.Getpagesize())
	length := (uintptr(size) + page - 1) &^ (page - 1)
	at, err := unix.MmapPtr(-1, 0, nil, length+page, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return nil, err
	}
	_ = unix.MunmapPtr(unsafe.Add(at, length), page) // if it stays, it is never touched
	return unsafe.Slice((*byte)(at), size), nil
}

func unmapPages(mem []byte) {
	_ = unix.MunmapPtr(unsafe.Pointer(&mem[0]), uintptr(len(mem))) // the memory then stays, which harms nothing else
}
