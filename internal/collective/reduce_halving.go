package collective

// Reduce by reduce-scatter and gather, for bandwidth. Halving shares the work of
// combining among all ranks, and the same rounds in reverse bring the finished
// parts to the root.
//
// Cost: 2⌊log p⌋ rounds and 2n bytes, and n more unless p is a power of two.
func (x *reduction) reduceHalving(root int, acc, own []byte) {
	c := x.cube(root)
	own = x.fold(&c, acc, own)
	if !c.holds {
		return
	}
	d := evenly(c.size, len(own), x.op.Size)
	part := x.halve(&c, &d, acc, own)
	astray := c.position ^ c.positionOf(root)
	for bit, n := c.size/2, 1; bit > 0; bit, n = bit/2, 2*n {
		if astray&bit != 0 {
			x.send(c.across(bit), d.of(acc, part, n))
			return
		}
		x.recv(c.across(bit), d.of(acc, part^n, n))
		part &^= n
	}
}
