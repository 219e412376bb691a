package collective

// piecesPerRank makes the filling of the pipeline a fraction of the whole.
const piecesPerRank = 2

// Scan along a chain, for bandwidth. Each rank combines a piece from the one
// before with its own and passes it on, while it takes the next. The pieces grow
// in number with the ranks, and the threshold does too, so that they stay large.
//
// Cost: 3p steps of n/2p bytes: 1.5n bytes whatever p.
func (x *reduction) scanPipeline(acc, own []byte, pieces int) {
	d := evenly(pieces, len(own), x.op.Size)
	next := x.me + 1
	if next == x.size {
		next = nobody
	}
	if x.me == 0 {
		for i := 0; i < pieces && next != nobody; i++ {
			x.send(next, d.of(own, i, 1))
		}
		return
	}
	x.recvCombine(x.me-1, d.of(acc, 0, 1), d.of(own, 0, 1))
	for i := 1; i < pieces; i++ {
		x.sendrecvCombine(next, d.of(acc, i-1, 1), x.me-1, d.of(acc, i, 1), d.of(own, i, 1))
	}
	if next != nobody {
		x.send(next, d.of(acc, pieces-1, 1))
	}
}
