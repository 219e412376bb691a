package collective

import "github.com/weft/weft/internal/pt2pt"

// Gatherv gives the root every rank's part. Packed parts go up a binomial tree.
//
// Cost: ⌈log p⌉ rounds, and one message for each long part.
func Gatherv(k *pt2pt.Call, root int, own []byte, alloc Allocator) {
	if k.Halted() {
		return
	}
	t := new(team).everyone(k).from(root)
	packed := make([]packedPart, t.subtree(t.me))
	packed[0] = t.pack(own)
	for child := range t.children() {
		t.recvBatch(child, packed[child-t.me:][:t.subtree(child)])
	}
	if t.me == 0 {
		for member, p := range packed {
			t.unpack(p, member, own, alloc)
		}
	} else {
		t.send(t.parent(), encodeBatch(packed))
		if t.isLongPart(int64(len(own))) {
			t.startSend(0, own)
		}
	}
	k.Wait()
}
