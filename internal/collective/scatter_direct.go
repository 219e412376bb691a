package collective

import "github.com/weft/weft/internal/elem"

// Scatter straight from member 0, for bandwidth: no byte is sent twice or copied.
//
// Cost: p-1 messages and n bytes out of the root.
func (t *team) scatterDirect(all, own []byte) {
	if t.me != 0 {
		t.recv(0, own)
		return
	}
	block := len(own)
	for member := 1; member < t.size; member++ {
		t.startSend(member, all[t.rank(member)*block:][:block])
	}
	place := all[t.rank(0)*block:][:block]
	if elem.Overlap(own, all) {
		t.call.Wait() // own may be another's block
	}
	t.call.Copy(own, place)
	t.call.Wait()
}
