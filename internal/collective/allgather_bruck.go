package collective

// Allgather by Bruck's algorithm, for latency. Every rank keeps the blocks that
// it has, starting with its own, and each round doubles them with those of the
// rank that far ahead. A rotation at the end puts them in rank order.
//
// Cost: ⌈log p⌉ messages, n bytes in all, and a copy of n.
func (t *team) allgatherBruck(all []byte, d *division) {
	have, start := t.call.Scratch(len(all)), d.at(t.me)
	upTo := func(blocks int) int { // the bytes in the first blocks of have
		if end := t.me + blocks; end > t.size {
			return len(all) - start + d.at(end-t.size)
		}
		return d.at(t.me+blocks) - start
	}
	t.call.Copy(have, d.of(all, t.me, 1))
	for step := 1; step < t.size; step *= 2 {
		n := min(step, t.size-step)
		t.exchange(t.me-step, have[:upTo(n)], t.me+step, have[upTo(step):upTo(step+n)])
	}
	if t.call.Due() {
		copy(all, have[copy(all[start:], have):])
	}
}
