package collective

import "github.com/weft/weft/internal/pt2pt"

// Scan on the board. Every rank but the last posts a stretch, and combines in order the
// posts of those before it.
//
// Cost: one round for each stretch, and up to pn bytes combined.
func (x *reduction) scanBoard(acc, own []byte, exclusive bool) {
	k, r := x.call, x.rounds(len(own), x.postBytes(x.op.Size))
	var spare []byte
	if x.me > 1 {
		spare = k.Scratch(min(len(own), r.size))
	}
	for r.next() {
		part := own[r.at:r.end]
		k.Round(len(part))
		if x.me < x.size-1 {
			x.post(part, pt2pt.Everyone)
		}
		if x.me == 0 && !exclusive {
			k.Copy(acc[r.at:r.end], part)
		}
		if x.me == 0 || !k.AwaitPosts(0, x.me) {
			continue
		}
		before := k.Posted(0, len(part))
		for member := 1; member < x.me; member++ {
			x.op.Kernel(spare[:len(part)], before, k.Posted(member, len(part)))
			before = spare[:len(part)]
		}
		if exclusive {
			copy(acc[r.at:r.end], before)
		} else {
			x.op.Kernel(acc[r.at:r.end], before, part)
		}
	}
}
