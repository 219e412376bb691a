//go:build !amd64 || purego || race

package ring

const canBypass = false

func copyPast(room, payload []byte) { copy(room, payload) }
