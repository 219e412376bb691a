package collective

import "github.com/weft/weft/internal/pt2pt"

// Gatherv gives the root every rank's part. Parcels go up a binomial tree.
//
// Cost: ⌈log p⌉ rounds, and one message for each bulky part.
func Gatherv(k *pt2pt.Call, root int, own []byte, alloc Allocator) {
	if k.Failed() {
		return
	}
	t := everyone(k).from(root)
	parcels := make([]parcel, t.subtree(t.me))
	parcels[0] = t.pack(own)
	for child := range t.children() {
		t.recvBundle(child, parcels[child-t.me:][:t.subtree(child)])
	}
	if t.me == 0 {
		for member, p := range parcels {
			t.unpack(p, member, own, alloc)
		}
	} else if t.send(t.parent(), bundle(parcels)); t.bulky(int64(len(own))) {
		t.startSend(0, own)
	}
	k.Wait()
}
