package collective

// pairsAtOnce is how many exchanges are under way together: enough that one slow
// rank does not hold up the rest, and few enough not to swamp any.
const pairsAtOnce = 8

// All-to-all by pairwise exchange, for bandwidth. In step i every rank sends to
// the one i ahead and receives from the one i behind, so each block travels once
// and no rank is everyone's target at the same time. The buffers must not overlap.
//
// Cost: p-1 messages, n bytes in all, and no copy.
func (t *team) alltoallPairwise(send, recv []byte) {
	block := len(send) / t.size
	for i := 1; i < t.size; i++ {
		dst, src := t.wrap(t.me+i), t.wrap(t.me-i)
		t.startSend(dst, send[dst*block:][:block])
		t.startRecv(src, recv[src*block:][:block])
		if i%pairsAtOnce == 0 {
			t.call.Wait()
		}
	}
	t.call.Wait()
	copy(recv[t.me*block:][:block], send[t.me*block:])
}
