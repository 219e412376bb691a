package collective

// Exclusive scan along a chain. What a rank receives is its result, and it passes on the
// combination of that with its own. The operator is not a user's.
//
// Cost: as for scanPipeline.
func (x *reduction) exscanPipeline(acc, own []byte, pieces int) {
	if x.me == 0 {
		x.scanPipeline(nil, own, pieces)
		return
	}
	k, d, last := x.call, evenly(pieces, len(own), x.op.Size), x.me == x.size-1
	var sums []byte
	if !last {
		own, sums = x.staged(own, acc), k.Scratch(len(own))
	}
	for i := range pieces {
		before := d.of(acc, i, 1)
		if i == 0 || last {
			x.recv(x.me-1, before)
		} else {
			x.exchange(x.me+1, d.of(sums, i-1, 1), x.me-1, before)
		}
		if !last {
			x.combine(d.of(sums, i, 1), before, d.of(own, i, 1))
		}
	}
	if !last {
		x.send(x.me+1, d.of(sums, pieces-1, 1))
	}
}
