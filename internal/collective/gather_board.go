package collective

// Gather on the board. The others post their blocks and go on.
//
// Cost: one round, and the root copies n bytes.
func (t *team) gatherBoard(root int, own, all []byte) {
	k, block := t.call, len(own)
	k.Round(block)
	if t.me != root {
		t.post(own, root)
		return
	}
	k.Copy(all[root*block:], own)
	if k.AwaitPosts(0, t.size) {
		for member := range t.size {
			if member != root {
				copy(all[member*block:], k.Posted(member, block))
			}
		}
	}
}
