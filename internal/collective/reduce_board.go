package collective

// Reduce on the board. The others post a stretch while the root combines the last one.
//
// Cost: one round for each stretch, and pn bytes combined by the root.
func (x *reduction) reduceBoard(root int, acc, own []byte) {
	k, r := x.call, x.rounds(len(own), x.postBytes(x.op.Size))
	spares := x.spares(min(len(own), r.size))
	for r.next() {
		part := own[r.at:r.end]
		k.Round(len(part))
		if x.me != root {
			x.post(part, root)
		} else if k.AwaitPosts(0, x.size) {
			x.combineTerms(acc[r.at:r.end], &terms{posted: len(part), own: part}, spares)
		}
	}
}
