package collective

// All-to-all by Bruck's algorithm, for latency. A block bound for the rank i ahead
// hops 2^k ranks in each round k for which i has bit k set, together with all
// the others that do.
//
// The block that is i from its goal lies throughout where recv wants the block
// from i behind, so no rotation is needed at the end. The buffers must not overlap.
//
// Cost: ⌈log p⌉ messages of n/2 bytes, each copied twice.
func (t *team) alltoallBruck(send, recv []byte) {
	block := len(send) / t.size
	slot := func(i int) []byte { return recv[t.wrap(t.me-i)*block:][:block] }
	if t.call.Due() {
		for i := range t.size {
			copy(slot(i), send[t.wrap(t.me+i)*block:])
		}
	}
	half := t.size / 2 * block
	scratch := t.call.Scratch(2 * half)
	for step := 1; step < t.size; step *= 2 {
		n, packing := 0, t.call.Due()
		for i := step; i < t.size; i, n = (i+1)|step, n+block {
			if packing {
				copy(scratch[n:], slot(i))
			}
		}
		in := scratch[half:][:n]
		t.exchange(t.me+step, scratch[:n], t.me-step, in)
		if t.call.Due() {
			for i := step; i < t.size; i = (i + 1) | step {
				in = in[copy(slot(i), in):]
			}
		}
	}
}
