package collective

import "github.com/weft/weft/internal/pt2pt"

// Scatterv gives every rank its part from the root. Parcels go down a binomial tree.
//
// Cost: ⌈log p⌉ rounds, and one message for each bulky part.
func Scatterv(k *pt2pt.Call, root int, part func(rank int) []byte, alloc Allocator) {
	if k.Failed() {
		return
	}
	t := everyone(k).from(root)
	parcels := make([]parcel, t.subtree(t.me))
	var own []byte
	if t.me == 0 {
		own = part(root)
		for member := range parcels {
			parcels[member] = t.pack(part(t.rank(member)))
		}
	} else {
		t.recvBundle(t.parent(), parcels)
	}
	for child := range t.eldestChildren() {
		t.startSend(child, bundle(parcels[child-t.me:][:t.subtree(child)]))
	}
	for member := 1; t.me == 0 && member < t.size; member++ {
		if t.bulky(parcels[member].size) {
			t.startSend(member, part(t.rank(member)))
		}
	}
	t.unpack(parcels[0], 0, own, alloc)
	k.Wait()
}
