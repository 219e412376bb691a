package collective

import "github.com/weft/weft/internal/pt2pt"

// Allgatherv gives every rank all ranks' parts, end to end in one allocation, and
// returns the offsets of their boundaries. The ranks first gather the lengths,
// and then know enough for an ordinary allgather.
//
// Cost: that of two allgathers.
func Allgatherv(k *pt2pt.Call, own []byte, alloc Allocator) (offsets []int) {
	t := new(team).everyone(k)
	blocks, total := t.measure(len(own))
	all := t.allocate(alloc, t.me, total)
	if !k.Halted() {
		t.allgather(own, all, &blocks)
	}
	return blocks.offsets
}
