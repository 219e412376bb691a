package collective

import "github.com/weft/weft/internal/base/pool"

// Gather up a binomial tree to member 0, for latency. Each rank passes on its
// subtree's blocks as one message. The root's result is in communicator order.
//
// Cost: ⌈log p⌉ rounds, n bytes into the root, and a copy of n there.
func (t *team) gatherBinomial(own, all []byte) {
	block := len(own)
	scratch := pool.Get(t.subtree(t.me) * block)
	defer pool.Put(scratch)
	have := scratch.B
	copy(have, own)
	for child := range t.children() {
		t.startRecv(child, have[(child-t.me)*block:][:t.subtree(child)*block])
	}
	t.call.Wait()
	if t.me != 0 {
		t.send(t.parent(), have)
	} else if !t.call.Failed() {
		copy(all, have[copy(all[t.rank(0)*block:], have):])
	}
}

// fanIn is a gather of nothing: member 0 returns once all have called it.
func (t *team) fanIn() {
	for child := range t.children() {
		t.startRecv(child, nil)
	}
	t.call.Wait()
	if t.me != 0 {
		t.send(t.parent(), nil)
	}
}
