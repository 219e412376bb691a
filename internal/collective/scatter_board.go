package collective

// Scatter on the board. The root posts all the blocks and goes on.
//
// Cost: one round, and the root copies n bytes.
func (t *team) scatterBoard(root int, all, own []byte) {
	k, block := t.call, len(own)
	k.Round(t.size * block)
	if t.me == root {
		t.postExcept(all, root*block, (root+1)*block)
		k.Copy(own, all[root*block:])
	} else if k.AwaitPosts(root, root+1) {
		copy(own, k.Posted(root, t.size*block)[t.me*block:])
	}
}
