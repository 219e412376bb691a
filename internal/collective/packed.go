package collective

import (
	"encoding/binary"
	"fmt"

	"github.com/weft/weft/internal/base/errs"
	"github.com/weft/weft/internal/pt2pt"
)

// A packedPart is one rank's part as it travels with others.
//
// In the uneven collectives no rank knows the others' lengths, so the choice of
// algorithm is made for each part. A short part takes the route with the fewest
// messages, batched with others. A long one sends only its length that way, and
// then goes straight to its receiver.
type packedPart struct {
	size int64
	data []byte // unless it is long
}

// An Allocator makes the memory for the part that comes from a rank.
type Allocator func(rank, bytes int) []byte

var errGarbled = fmt.Errorf("%w: a rank states lengths that do not fit its message", errs.ErrCount)

func (t *team) isLongPart(size int64) bool { return t.largePart(int(min(size, 1<<30)), longPartBytes) }

func (t *team) pack(part []byte) packedPart {
	if t.isLongPart(int64(len(part))) {
		return packedPart{size: int64(len(part))}
	}
	return packedPart{int64(len(part)), part}
}

// encodeBatch encodes packed parts, each as a varint and its data.
func encodeBatch(packed []packedPart) (b []byte) {
	for _, p := range packed {
		b = append(binary.AppendVarint(b, p.size), p.data...)
	}
	return b
}

// recvBatch fills packed from a member's message.
func (t *team) recvBatch(src int, packed []packedPart) {
	var b []byte
	t.call.StartRecvAlloc(t.rank(src), func(size int) []byte {
		// A message too long to be a batch finds no room, which fails the call.
		if !t.isLongPart(int64(size/max(len(packed), 1) - binary.MaxVarintLen64)) {
			b = make([]byte, size)
		}
		return b
	})
	t.call.Wait()
	if !t.call.Halted() && !t.decodeBatch(b, packed) {
		t.call.Fail(errGarbled)
	}
}

func (t *team) decodeBatch(b []byte, packed []packedPart) bool {
	for i := range packed {
		size, n := binary.Varint(b)
		if n <= 0 || size < 0 {
			return false
		}
		b, packed[i] = b[n:], packedPart{size: size}
		if !t.isLongPart(size) {
			if size > int64(len(b)) {
				return false
			}
			packed[i].data, b = b[:size], b[size:]
		}
	}
	return len(b) == 0
}

// allocate returns memory for size bytes from a rank, or fails the call.
func (t *team) allocate(alloc Allocator, rank int, size int64) []byte {
	if uint64(size) > pt2pt.MaxAllocBytes {
		t.call.Fail(fmt.Errorf("%w: a result of %d bytes is over the limit of %d for a call that allocates", errs.ErrCount, size, int64(pt2pt.MaxAllocBytes)))
	}
	if t.call.Halted() {
		return nil
	}
	mem := alloc(rank, int(size))
	if int64(len(mem)) != size {
		t.call.Fail(fmt.Errorf("%w: a part of %d bytes ends inside an element", errs.ErrType, size))
	}
	return mem
}

// unpack delivers a member's packed part, or starts to receive it. The caller's own
// long part is copied from own.
func (t *team) unpack(p packedPart, src int, own []byte, alloc Allocator) {
	mem := t.allocate(alloc, t.rank(src), p.size)
	switch {
	case !t.isLongPart(p.size):
		copy(mem, p.data)
	case src == t.me:
		copy(mem, own)
	default:
		t.startRecv(src, mem)
	}
}
