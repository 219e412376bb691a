package collective

// Half-precision floats are summed in float32 among the ranks of one host, and rounded once.
// Between hosts they travel as they are, since there the bytes cost more than the rounding.

// widens reports whether to do so. A sum of two is rounded only once anyway.
func (x *reduction) widens() bool { return x.op.Wide != nil && x.oneHost && x.size > 2 }

// widen returns the same reduction in float32, and own in that form.
func (x *reduction) widen(own []byte) (wide reduction, sums []byte) {
	sums = x.call.Scratch(2 * len(own))
	if x.call.Due() {
		x.op.Wide.Widen(sums, own)
	}
	return reduction{team: x.team, op: &x.op.Wide.Sum}, sums
}

// narrow fills acc from the first of the sums.
func (x *reduction) narrow(acc, sums []byte) {
	x.call.Wait()
	if x.call.Due() {
		x.op.Wide.Narrow(acc, sums[:2*len(acc)])
	}
}
