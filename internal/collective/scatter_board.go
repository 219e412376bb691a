package collective

// Scatter on the board. The root posts all the blocks and goes on.
//
// Cost: one round, and the root copies n bytes.
func (t *team) scatterBoard(root int, all, own []byte) {
	k, block := t.call, len(own)
	k.Round(t.size * block)
	if t.me == root {
		t.postBlocks(all)
		k.Copy(own, all[root*block:])
	} else if k.AwaitPosts(root, root+1) {
		copy(own, k.Posts().Block(root, t.me, t.size, block))
	}
}
