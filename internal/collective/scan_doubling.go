package collective

// Scan by doubling, for latency. After round k a rank has combined the 2^(k+1)
// contributions that end with its own, by taking those of the rank 2^k behind.
//
// Cost: ⌈log p⌉ rounds of n bytes.
func (x *reduction) scanDoubling(acc, own []byte) {
	for step := 1; step < x.size; step *= 2 {
		dst := x.me + step
		if dst >= x.size {
			dst = nobody
		}
		if x.me >= step {
			x.sendrecvCombine(dst, own, x.me-step, acc, own)
			own = acc
		} else if dst != nobody {
			x.send(dst, own)
		}
	}
}
