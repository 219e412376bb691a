package collective

// Allreduce by reduce-scatter and allgather (Rabenseifner's algorithm), for
// bandwidth. Halving leaves each rank with one finished part, and the same rounds
// in reverse double the parts until all have all.
//
// Cost: 2⌊log p⌋ rounds and 2n bytes, and as much again unless p is a power of two.
func (x *reduction) allreduceHalving(acc, own []byte) {
	c := x.cube(nobody)
	own = x.fold(&c, acc, own)
	if c.holds {
		d := evenly(c.size, len(acc), x.op.Size)
		part := x.halve(&c, &d, acc, own)
		for bit, n := c.size/2, 1; bit > 0; bit, n = bit/2, 2*n {
			partner := c.across(bit)
			x.exchange(partner, d.of(acc, part, n), partner, d.of(acc, part^n, n))
			part &^= n
		}
	}
	x.unfold(&c, acc)
}
