package collective

import "github.com/weft/weft/internal/elem"

// Allgather straight from each rank to each other, which can map its memory. The caller's part
// has been copied to its place, which may have overwritten own.
//
// Cost: p-1 messages, each copied once by its receiver.
func (t *team) allgatherDirect(own elem.Buffer, part func(member int) elem.Buffer) {
	for member := range t.size {
		if elem.Overlap(own.Mem, part(member).Mem) {
			own = part(t.me)
			break
		}
	}
	for i := 1; i < t.size; i++ {
		t.call.StartSend(t.rank(t.me+i), own)
	}
	for i := 1; i < t.size; i++ {
		t.call.StartRecv(t.rank(t.me-i), part(t.wrap(t.me-i)))
	}
	t.call.Wait()
}
