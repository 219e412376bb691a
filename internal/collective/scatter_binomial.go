package collective

// Scatter down a binomial tree from member 0, for latency. Each rank gets its
// subtree's blocks as one message. The root's blocks are in communicator order.
//
// Cost: ⌈log p⌉ rounds, n bytes out of the root, and a copy of n there.
func (t *team) scatterBinomial(all, own []byte) {
	block := len(own)
	have := t.call.Scratch(t.subtree(t.me) * block)
	if t.me != 0 {
		t.recv(t.parent(), have)
	} else if t.call.Due() {
		copy(have[copy(have, all[t.rank(0)*block:]):], all)
	}
	for child := range t.childrenLargestFirst() {
		t.startSend(child, have[(child-t.me)*block:][:t.subtree(child)*block])
	}
	t.call.Wait()
	if t.me == 0 {
		have = all[t.rank(0)*block:]
	}
	t.call.Copy(own, have)
}
