package collective

import "github.com/weft/weft/internal/pt2pt"

// Allreduce on the board, for latency. Every rank posts all that it has, and combines all the posts.
//
// Cost: one round, and pn bytes combined.
func (x *reduction) allreduceBoard(acc, own []byte) {
	spares := x.spares(len(own))
	x.call.Round(len(own))
	x.post(own, pt2pt.Everyone)
	if x.call.AwaitPosts(0, x.size) {
		x.combinePosts(acc, own, len(own), 0, spares)
	}
}
