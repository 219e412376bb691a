package collective

// Reduce on the board. The others post a stretch while the root combines the last one.
//
// Cost: one round for each stretch, and pn bytes combined by the root.
func (x *reduction) reduceBoard(root int, acc, own []byte) {
	k, stretch := x.call, min(len(own), x.postBytes(x.op.Size))
	spares := x.spares(stretch)
	for r := range x.rounds(len(own), stretch) {
		part := own[r.At:r.End]
		k.Round(len(part))
		if x.me != root {
			x.post(part, root)
		} else if k.AwaitPosts(0, x.size) {
			x.combinePosts(acc[r.At:r.End], part, len(part), 0, spares)
		}
	}
}
