package collective

import "github.com/weft/weft/internal/pt2pt"

// Scan on the board. Every rank but the last posts a stretch, and combines in order the
// posts of those before it.
//
// Cost: one round for each stretch, and up to pn bytes combined.
func (x *reduction) scanBoard(acc, own []byte, exclusive bool) {
	k, stretch := x.call, min(len(own), x.postBytes(x.op.Size))
	spare := k.Scratch(stretch)
	for r := range x.rounds(len(own), stretch) {
		part := own[r.At:r.End]
		k.Round(len(part))
		if x.me < x.size-1 {
			x.post(part, pt2pt.Everyone)
		}
		if x.me == 0 && !exclusive {
			k.Copy(acc[r.At:r.End], part)
		}
		if x.me == 0 || !k.AwaitPosts(0, x.me) {
			continue
		}
		before := prefix(x.op, k.Posts(), x.me, spare[:len(part)])
		if exclusive {
			copy(acc[r.At:r.End], before)
		} else {
			x.op.Kernel(acc[r.At:r.End], before, part)
		}
	}
}
