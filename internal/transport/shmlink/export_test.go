package shmlink

import (
	"encoding/binary"
	"math/rand/v2"
	"reflect"

	"github.com/weft/weft/internal/engine"
	"github.com/weft/weft/internal/transport/ring"
)

// Scribble fills the ring that leads to a neighbour with noise, as a stray pointer
// might, and has the neighbour look at it. The engine's lock is held.
func Scribble(p *engine.Peer, seed byte) {
	l := (*link)(reflect.ValueOf(p).Elem().FieldByName("link").Elem().UnsafePointer())
	capacity := int(l.mesh.ringBytes)
	records := ringOf(l.segment, len(l.mesh.cfg.Neighbours), capacity, l.slot)[ring.Bytes(0):]
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(records)
	// Noise alone would pass for an empty ring.
	binary.NativeEndian.PutUint32(records[int(l.out.Position())%capacity:], l.out.Position()+1)
	l.controlBlock.announced.Or(l.bit)
	l.ringDoorbell()
}
