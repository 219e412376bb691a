package collective

import (
	"math/bits"

	"github.com/weft/weft/internal/elem"
)

const lengthBytes = 8

// maxLength is beyond any buffer, and so few of it add up without overflow.
const maxLength = 1 << 46

// measure tells every rank the length of every rank's block. The division is
// valid only if the call has not halted, and the total fits an int.
func (t *team) measure(own int) (blocks division, total int64) {
	mem := t.call.Scratch(t.size * lengthBytes)
	lengths := elem.As[int64](mem)
	if t.call.Due() {
		lengths[t.me] = int64(own)
	}
	t.allgather(mem[t.me*lengthBytes:][:lengthBytes], mem, new(t.blocks(lengthBytes)))
	blocks.offsets = t.offsets(t.size)
	if t.call.Halted() {
		return blocks, 0
	}
	for member, n := range lengths {
		if n < 0 || n > maxLength {
			t.call.Fail(errGarbled)
		}
		total += n
		blocks.offsets[member+1] = int(total)
	}
	return blocks, total
}

// offsets returns scratch for those of a division, of which the first is set.
func (t *team) offsets(parts int) []int {
	offsets := elem.As[int](t.call.Scratch((parts + 1) * bits.UintSize / 8))
	offsets[0] = 0
	return offsets
}
