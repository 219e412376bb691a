package collective

// Recursive halving, with which the reductions for bandwidth open. In round k,
// ranks whose positions differ in bit k split what they are responsible for, and
// each combines one half. The caller ends with the finished result for one part,
// whose number halve returns: its own position with the bits reversed.
//
// Cost: log p rounds, and less than n bytes in all, sent and combined.
func (x *reduction) halve(c *cube, d *division, acc, own []byte) (part int) {
	for bit, n := 1, c.size/2; bit < c.size; bit, n = 2*bit, n/2 {
		other := part + n
		if c.position&bit != 0 {
			part, other = other, part
		}
		partner := c.across(bit)
		x.sendrecvCombine(partner, d.of(own, other, n), partner, d.of(acc, part, n), d.of(own, part, n))
		own = acc
	}
	return part
}
