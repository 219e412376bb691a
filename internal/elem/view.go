package elem

import "unsafe"

// The views in this file are safe because elements hold no pointers, so any
// bytes are a value that the garbage collector need not look at.

// AsBytes returns the memory of s, with no spare capacity.
func AsBytes[T any](s []T) []byte {
	var zero T
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(s))), len(s)*int(unsafe.Sizeof(zero)))
}

// As returns the whole elements that b holds. It must be aligned for T.
func As[T any](b []byte) []T {
	var zero T
	if size := int(unsafe.Sizeof(zero)); size > 0 && len(b) >= size {
		return unsafe.Slice((*T)(unsafe.Pointer(&b[0])), len(b)/size)
	}
	return []T{}
}

// CopyWords copies src to dst if it is from 8 to 16 bytes long, and reports whether it
// was. Unlike copy it is inlined, and the call would take longer than the copying.
func CopyWords(dst, src []byte) bool {
	last := len(src) - 8
	if uint(last) > 8 {
		return false
	}
	*(*[8]byte)(dst[last:len(src)]), *(*[8]byte)(dst) = [8]byte(src[last:]), [8]byte(src)
	return true
}

// Address returns where b starts, for comparing ranges and checking alignment.
// Memory that has been passed to weft is on the heap or mapped, and never moves.
func Address(b []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(b))) }

// Overlap reports whether a and b share a byte.
func Overlap(a, b []byte) bool {
	return len(a) > 0 && len(b) > 0 && (Address(a)-Address(b) < uintptr(len(b)) || Address(b)-Address(a) < uintptr(len(a)))
}
