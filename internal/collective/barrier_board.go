package collective

import "github.com/weft/weft/internal/pt2pt"

// Barrier on the board. Every rank raises its flag and waits for all the others', so
// each needs only one turn on a processor.
//
// Cost: one round.
func (t *team) barrierBoard() {
	t.call.Round(0)
	t.post(nil, pt2pt.Everyone)
	if t.call.AwaitPosts(0, t.size) {
		takeEarlierFrames(t.call.Comm())
	}
}

// takeEarlierFrames ends a barrier on the board. A flag overtakes the frames that were sent before
// it, such as the news that a window is broken, and programs expect a barrier not to.
func takeEarlierFrames(c *pt2pt.Comm) { c.Endpoint().Engine.PollIfSent() }
