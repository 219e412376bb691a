package collective

import (
	"encoding/binary"
	"fmt"

	"github.com/weft/weft/internal/base/errs"
	"github.com/weft/weft/internal/pt2pt"
)

// In the uneven collectives no rank knows the others' lengths, so the choice of
// algorithm is made for each part. A short part takes the route with the fewest
// messages, bundled with others. A bulky one sends only its length that way, and
// then goes straight to its receiver.
type parcel struct {
	size int64
	data []byte // unless it is bulky
}

// An Allocator makes the memory for the part that comes from a rank.
type Allocator func(rank, bytes int) []byte

var errGarbled = fmt.Errorf("%w: a rank states lengths that do not fit its message", errs.ErrCount)

func (t *team) bulky(size int64) bool { return t.large(int(min(size, 1<<30)), bulkyBytes) }

func (t *team) pack(part []byte) parcel {
	if t.bulky(int64(len(part))) {
		return parcel{size: int64(len(part))}
	}
	return parcel{int64(len(part)), part}
}

// bundle encodes parcels, each as a varint and its data.
func bundle(parcels []parcel) (b []byte) {
	for _, p := range parcels {
		b = append(binary.AppendVarint(b, p.size), p.data...)
	}
	return b
}

// recvBundle fills parcels from a member's message.
func (t *team) recvBundle(src int, parcels []parcel) {
	var b []byte
	t.call.StartRecvAlloc(t.rank(src), func(size int) []byte {
		// A message too long to be a bundle finds no room, which fails the call.
		if !t.bulky(int64(size/max(len(parcels), 1) - binary.MaxVarintLen64)) {
			b = make([]byte, size)
		}
		return b
	})
	t.call.Wait()
	if !t.call.Failed() && !t.unbundle(b, parcels) {
		t.call.Fail(errGarbled)
	}
}

func (t *team) unbundle(b []byte, parcels []parcel) bool {
	for i := range parcels {
		size, n := binary.Varint(b)
		if n <= 0 || size < 0 {
			return false
		}
		b, parcels[i] = b[n:], parcel{size: size}
		if !t.bulky(size) {
			if size > int64(len(b)) {
				return false
			}
			parcels[i].data, b = b[:size], b[size:]
		}
	}
	return len(b) == 0
}

// allocate returns memory for size bytes from a rank, or fails the call.
func (t *team) allocate(alloc Allocator, rank int, size int64) []byte {
	if size > pt2pt.MaxAllocBytes {
		t.call.Fail(fmt.Errorf("%w: a result of %d bytes is over the limit of %d for a call that allocates", errs.ErrCount, size, int64(pt2pt.MaxAllocBytes)))
	}
	if t.call.Failed() {
		return nil
	}
	mem := alloc(rank, int(size))
	if int64(len(mem)) != size {
		t.call.Fail(fmt.Errorf("%w: a part of %d bytes ends inside an element", errs.ErrType, size))
	}
	return mem
}

// unpack delivers a member's parcel, or starts to receive it. The caller's own
// bulky part is copied from own.
func (t *team) unpack(p parcel, src int, own []byte, alloc Allocator) {
	switch mem := t.allocate(alloc, t.rank(src), p.size); {
	case !t.bulky(p.size):
		copy(mem, p.data)
	case src == t.me:
		copy(mem, own)
	default:
		t.startRecv(src, mem)
	}
}
