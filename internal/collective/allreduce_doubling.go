package collective

// Allreduce by recursive doubling, for latency. In round k, ranks whose positions
// differ in bit k swap all that they have, and both combine it.
//
// Cost: ⌊log p⌋ rounds of n bytes, and two more unless p is a power of two.
func (x *reduction) allreduceDoubling(acc, own []byte) {
	c := x.cube(nobody)
	own = x.fold(&c, acc, own)
	for bit := 1; c.holds && bit < c.size; bit *= 2 {
		partner := c.across(bit)
		x.sendrecvCombine(partner, own, partner, acc, own)
		own = acc
	}
	x.unfold(&c, acc)
}
