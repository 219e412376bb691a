package collective

import "math/bits"

// Reduce-scatter by halving, for bandwidth. The parts are the blocks of the ranks
// at each position. Keeping the ranks in order leaves every part at the position
// with reversed bits, so one more round sends the blocks to their owners.
//
// Cost: ⌊log p⌋ + 1 rounds and about n bytes, and n more unless p is a power of two.
func (x *reduction) reduceScatterHalving(blocks *division, acc, own, result []byte) {
	c := x.cube(nobody)
	own = x.fold(&c, acc, own)
	mirror := int(bits.Reverse(uint(c.position)) >> (bits.UintSize + 1 - bits.Len(uint(c.size))))
	if c.holds {
		parts := division{offsets: x.offsets(c.size)}
		for position := range parts.offsets {
			parts.offsets[position] = blocks.at(c.first(position))
		}
		x.halve(&c, &parts, acc, own)
		for owner := c.first(mirror); owner < c.first(mirror+1); owner++ {
			x.startSend(owner, blocks.of(acc, owner, 1))
		}
	}
	x.recv(c.holder(mirror), result)
}
