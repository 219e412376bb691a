package collective

import "github.com/weft/weft/internal/pt2pt"

// Allreduce and reduce on the board, for bandwidth. Each stretch is cut into a slice for every rank.
// All post the stretch, and each combines its slice of the posts and posts the result.
//
// Cost: two rounds for each stretch, and n bytes combined.
func (x *reduction) allreduceSlices(acc, own []byte) { x.reduceSlices(pt2pt.Everyone, acc, own) }

// reduceSlices leaves the result with the root, which may be everyone.
func (x *reduction) reduceSlices(root int, acc, own []byte) {
	k, stretch := x.call, min(len(own), whole(x.maxPost, x.op.Size)) // its rounds do not overlap, so the fewer the better
	longest := stretch/x.size + x.op.Size
	spares, result := x.spares(longest), k.Scratch(longest)
	for r := range x.rounds(len(own), stretch) {
		part, keeps := own[r.At:r.End], root == pt2pt.Everyone || root == x.me
		slices := evenly(x.size, len(part), x.op.Size)
		from, to := slices.at(x.me), slices.at(x.me+1)
		if keeps {
			result = acc[r.At:][from:to]
		}
		k.Round(len(part))
		if room, ok := k.Reserve(len(part)); ok { // nobody else reads the caller's slice
			k.Fill(room, part[:from])
			k.Fill(room[to:], part[to:])
			k.Post(room, pt2pt.Everyone)
		}
		if k.AwaitPosts(0, x.size) {
			x.combinePosts(result[:to-from], part[from:to], len(part), from, spares)
		}
		k.Round(longest)
		if root != x.me {
			x.post(result[:to-from], root)
		}
		if keeps && k.AwaitPosts(0, x.size) {
			for member := range x.size {
				if slice := slices.of(acc[r.At:], member, 1); member != x.me {
					copy(slice, k.Posted(member, len(slice)))
				}
			}
		}
	}
}
