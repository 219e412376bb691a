package collective

import "github.com/weft/weft/internal/pt2pt"

// Broadcast on the board. The root copies a stretch in while the others copy the last one out.
//
// Cost: one round for each stretch, and each rank copies n bytes once.
func (t *team) bcastBoard(root int, buf []byte) {
	k := t.call
	for r := range t.rounds(len(buf), t.postBytes(1)) {
		part := buf[r.At:r.End]
		k.Round(len(part))
		if t.me == root {
			t.post(part, pt2pt.Everyone)
		} else if k.AwaitPosts(root, root+1) {
			copy(part, k.Posted(root, len(part)))
		}
	}
}
