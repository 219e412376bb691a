package collective

// Exclusive scan by a shift. It moves every contribution one rank on, and scans all the
// ranks but the first.
//
// Cost: one round of n bytes more than that scan.
func (x *reduction) exscanShift(acc, own []byte) {
	if x.me+1 < x.size {
		x.startSend(x.me+1, x.staged(own, acc))
	}
	if x.me > 0 {
		x.recv(x.me-1, acc)
		x.among(&team{call: x.call, size: x.size - 1, me: x.me - 1, base: 1, oneHost: x.oneHost}).scanByMessages(acc, acc)
	}
	x.call.Wait()
}
