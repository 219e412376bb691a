package collective

// Broadcast straight from member 0, whose buffer the others can map.
//
// Cost: p-1 messages, each copied once by its receiver.
func (t *team) bcastDirect(buf []byte) {
	if t.me != 0 {
		t.recv(0, buf)
		return
	}
	for member := 1; member < t.size; member++ {
		t.startSend(member, buf)
	}
	t.call.Wait()
}
