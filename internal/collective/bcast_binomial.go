package collective

// Broadcast down a binomial tree from member 0, for latency. The number of ranks
// that have the data doubles each round.
//
// Cost: ⌈log p⌉ rounds of n bytes.
func (t *team) bcastBinomial(buf []byte) {
	if t.me != 0 {
		t.recv(t.parent(), buf)
	}
	for child := range t.childrenLargestFirst() {
		t.startSend(child, buf)
	}
	t.call.Wait()
}
