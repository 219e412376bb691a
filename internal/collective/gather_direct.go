package collective

// Gather straight to the root, for bandwidth. The root must take in every byte
// whatever the route, and this way none is sent twice or copied.
//
// A gather of nothing meets any rank that chose another algorithm. On the board that takes no
// message, so the root can receive from the first to come while it waits for the last.
//
// Cost: p-1 messages and n bytes into the root.
func (t *team) gatherDirect(root int, own, all []byte) {
	block, meetsFirst := len(own), t.maxPost == 0 || t.me != root
	if meetsFirst {
		t.gather(root, nil, nil)
	}
	if t.me != root {
		t.send(root, own)
		return
	}
	t.call.Copy(all[root*block:], own)
	for i := 1; i < t.size; i++ {
		member := t.wrap(root + i)
		t.startRecv(member, all[member*block:][:block])
	}
	if !meetsFirst {
		t.gather(root, nil, nil)
	}
	t.call.Wait()
}
