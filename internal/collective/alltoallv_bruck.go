package collective

import "github.com/weft/weft/internal/pt2pt"

// Alltoallv gives every rank its part from every rank. Packed parts travel as blocks do
// in Bruck's all-to-all, so ranks with nothing for each other need no connection.
//
// Cost: ⌈log p⌉ rounds, and one message for each long part.
func Alltoallv(k *pt2pt.Call, part func(rank int) []byte, alloc Allocator) {
	if k.Halted() {
		return
	}
	t := new(team).everyone(k)
	packed := make([]packedPart, t.size) // first for the rank i ahead, and at last from the one i behind
	for i := range packed {
		packed[i] = t.pack(part(t.wrap(t.me + i)))
	}
	var hopping []packedPart
	for step := 1; step < t.size; step *= 2 {
		hopping = hopping[:0]
		for i := step; i < t.size; i = (i + 1) | step {
			hopping = append(hopping, packed[i])
		}
		t.startSend(t.me+step, encodeBatch(hopping))
		t.recvBatch(t.me-step, hopping)
		for i, j := step, 0; i < t.size; i, j = (i+1)|step, j+1 {
			packed[i] = hopping[j]
		}
	}
	for i, p := range packed {
		t.unpack(p, t.wrap(t.me-i), part(t.me), alloc)
		if dst := t.wrap(t.me + i); i > 0 && t.isLongPart(int64(len(part(dst)))) {
			t.startSend(dst, part(dst))
		}
	}
	k.Wait()
}
