package pool

import (
	"testing"
	"unsafe"
)

func TestBufferIsAlignedAndOfTheSmallestClassThatFits(t *testing.T) {
	for range 2 { // new, then recycled
		for n, room := range map[int]int{0: 64, 1: 64, 64: 64, 65: 128, 4096: 4096, 4097: 8192, 1<<maxShift + 1: 1<<maxShift + 1} {
			b := Get(n)
			if len(b.B) != n || cap(b.B) != room || uintptr(unsafe.Pointer(unsafe.SliceData(b.B)))%8 != 0 {
				t.Errorf("Get(%d) has length %d and capacity %d at %p; want capacity %d", n, len(b.B), cap(b.B), b.B, room)
			}
			Put(b)
		}
	}
}

func TestCopiesShareNoMemory(t *testing.T) {
	source := []byte("one")
	a := Copy(source)
	copy(source, "two")
	b := Copy(source)
	clear(source)
	if string(a.B) != "one" || string(b.B) != "two" {
		t.Fatalf("the copies hold %q and %q", a.B, b.B)
	}
}

func TestPutToleratesNilAndResizedBuffers(t *testing.T) {
	Put(nil)
	Put(&Buffer{B: make([]byte, 100)})
	if b := Get(128); len(b.B) != 128 {
		t.Fatalf("Get(128) has %d bytes", len(b.B))
	}
}

func TestBuffersAreStillReusedAfterThePoolCalibrates(t *testing.T) {
	const rounds = 50_000 // bytebufferpool calibrates after 42,000
	for range rounds {
		Put(Get(600))
	}
	// A sync.Pool may drop any one buffer, and under the race detector it often does.
	for range 100 {
		b := Get(600)
		first := &b.B[0]
		Put(b)
		if &Get(1000).B[0] == first {
			return
		}
	}
	t.Fatal("no buffer was reused")
}
