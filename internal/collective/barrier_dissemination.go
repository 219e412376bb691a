package collective

// Barrier by dissemination. In round k every rank signals the one 2^k ahead and
// hears from the one 2^k behind, so after the last it has heard, at some remove,
// from all.
//
// Cost: ⌈log p⌉ empty messages.
func (t *team) barrierDissemination() {
	for step := 1; step < t.size; step *= 2 {
		t.exchange(t.me+step, nil, t.me-step, nil)
	}
}
