package collective

// Gather straight to member 0, for bandwidth. The root must take in every byte
// whatever the route, and this way none is sent twice or copied.
//
// Cost: p-1 messages and n bytes into the root.
func (t *team) gatherDirect(own, all []byte) {
	if t.me != 0 {
		t.send(0, own)
		return
	}
	block := len(own)
	t.call.Copy(all[t.rank(0)*block:], own)
	for member := 1; member < t.size; member++ {
		t.startRecv(member, all[t.rank(member)*block:][:block])
	}
	t.call.Wait()
}
