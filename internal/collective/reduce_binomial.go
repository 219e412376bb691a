package collective

// Reduce up a binomial tree, for latency. In round k, of two ranks whose positions
// differ in bit k, the one that has the root's bit takes over from the other. So
// the tree ends at any root without disturbing the order of the ranks.
//
// Cost: ⌈log p⌉ rounds of n bytes.
func (x *reduction) reduceBinomial(root int, acc, own []byte) {
	c := x.cube(root)
	own = x.fold(&c, acc, own)
	astray := c.position ^ c.positionOf(root)
	for bit := 1; c.holds && bit < c.size; bit *= 2 {
		if astray&bit != 0 {
			x.send(c.across(bit), own)
			return
		}
		x.recvCombine(c.across(bit), acc, own)
		own = acc
	}
}
