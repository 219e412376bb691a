package collective

// Broadcast by scatter and allgather from member 0, for bandwidth. Each rank gets
// one piece down the binomial tree, and then all exchange pieces, so the root sends
// the data twice rather than log p times.
//
// Cost: at most 3⌈log p⌉ messages, and 2n bytes.
func (t *team) bcastScatter(buf []byte) {
	pieces := evenly(t.size, len(buf), 1)
	if t.me != 0 {
		t.recv(t.parent(), pieces.of(buf, t.me, t.subtree(t.me)))
	}
	for child := range t.childrenLargestFirst() {
		t.startSend(child, pieces.of(buf, child, t.subtree(child)))
	}
	t.call.Wait()
	t.allgatherDoubling(buf, &pieces, 0)
}
