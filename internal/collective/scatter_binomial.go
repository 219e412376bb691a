package collective

import "github.com/weft/weft/internal/base/pool"

// Scatter down a binomial tree from member 0, for latency. Each rank gets its
// subtree's blocks as one message. The root's blocks are in communicator order.
//
// Cost: ⌈log p⌉ rounds, n bytes out of the root, and a copy of n there.
func (t *team) scatterBinomial(all, own []byte) {
	block := len(own)
	scratch := pool.Get(t.subtree(t.me) * block)
	defer pool.Put(scratch)
	have := scratch.B
	if t.me == 0 {
		copy(have[copy(have, all[t.rank(0)*block:]):], all)
	} else {
		t.recv(t.parent(), have)
	}
	for child := range t.childrenLargestFirst() {
		t.startSend(child, have[(child-t.me)*block:][:t.subtree(child)*block])
	}
	t.call.Wait()
	if t.me == 0 {
		have = all[t.rank(0)*block:]
	}
	if !t.call.Failed() {
		copy(own, have)
	}
}
