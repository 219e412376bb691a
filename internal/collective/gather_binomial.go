package collective

// Gather up a binomial tree to member 0, for latency. Each rank passes on its
// subtree's blocks as one message. The root's result is in communicator order.
//
// Cost: ⌈log p⌉ rounds, n bytes into the root, and a copy of n there.
func (t *team) gatherBinomial(own, all []byte) {
	block := len(own)
	have := t.call.Scratch(t.subtree(t.me) * block)
	t.call.Copy(have, own)
	for child := range t.children() {
		t.startRecv(child, have[(child-t.me)*block:][:t.subtree(child)*block])
	}
	t.call.Wait()
	if t.me != 0 {
		t.send(t.parent(), have)
	} else if t.call.Due() {
		copy(all, have[copy(all[t.rank(0)*block:], have):])
	}
}
