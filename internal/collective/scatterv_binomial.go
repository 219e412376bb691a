package collective

import "github.com/weft/weft/internal/pt2pt"

// Scatterv gives every rank its part from the root. Packed parts go down a binomial tree.
//
// Cost: ⌈log p⌉ rounds, and one message for each long part.
func Scatterv(k *pt2pt.Call, root int, part func(rank int) []byte, alloc Allocator) {
	if k.Halted() {
		return
	}
	t := new(team).everyone(k).from(root)
	packed := make([]packedPart, t.subtree(t.me))
	var own []byte
	if t.me == 0 {
		own = part(root)
		for member := range packed {
			packed[member] = t.pack(part(t.rank(member)))
		}
	} else {
		t.recvBatch(t.parent(), packed)
	}
	for child := range t.childrenLargestFirst() {
		t.startSend(child, encodeBatch(packed[child-t.me:][:t.subtree(child)]))
	}
	for member := 1; t.me == 0 && member < t.size; member++ {
		if t.isLongPart(packed[member].size) {
			t.startSend(member, part(t.rank(member)))
		}
	}
	t.unpack(packed[0], 0, own, alloc)
	k.Wait()
}
