//go:build !purego && !race

package ring

import "unsafe"

const canBypass = true

// copyPast copies the whole lines of room past the caches, and its ends as usual.
func copyPast(room, payload []byte) {
	room = room[:len(payload)]
	head := int(-uintptr(unsafe.Pointer(&room[0])) % lineBytes)
	tail := head + (len(room)-head)&^(lineBytes-1)
	storePast(&room[head], &payload[head], tail-head)
	copy(room[tail:], payload[tail:])
	copy(room, payload[:head])
}

// storePast copies one or more whole lines.
//
//go:noescape
func storePast(dst, src *byte, n int)
