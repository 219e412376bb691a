package collective

import "github.com/weft/weft/internal/pt2pt"

// Barrier on the board. Every rank raises its flag and waits for all the others', so
// each needs only one turn on a processor.
//
// Cost: one round.
func (t *team) barrierBoard() {
	t.call.Round(0)
	t.post(nil, pt2pt.Everyone)
	t.call.AwaitPosts(0, t.size)
}
