package collective

// All-to-all on the board. Every rank posts all its blocks, and takes its own from every post.
// The buffers are the same or do not overlap.
//
// Cost: one round, and n bytes copied in and out.
func (t *team) alltoallBoard(send, recv []byte) {
	k, block := t.call, len(send)/t.size
	at := t.me * block
	k.Round(len(send))
	t.postBlocks(send)
	k.Copy(recv[at:][:block], send[at:])
	if k.AwaitPosts(0, t.size) {
		for member := range t.size {
			if member != t.me {
				copy(recv[member*block:][:block], k.Posts().Block(member, t.me, t.size, block))
			}
		}
	}
}
