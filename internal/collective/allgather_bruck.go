package collective

import "github.com/weft/weft/internal/base/pool"

// Allgather by Bruck's algorithm, for latency. Every rank keeps the blocks that
// it has, starting with its own, and each round doubles them with those of the
// rank that far ahead. A rotation at the end puts them in rank order.
//
// Cost: ⌈log p⌉ messages, n bytes in all, and a copy of n.
func (t *team) allgatherBruck(all []byte, d *division) {
	scratch := pool.Get(len(all))
	defer pool.Put(scratch)
	have, start := scratch.B, d.at(t.me)
	upTo := func(blocks int) int { // the bytes in the first blocks of have
		if end := t.me + blocks; end > t.size {
			return len(all) - start + d.at(end-t.size)
		}
		return d.at(t.me+blocks) - start
	}
	copy(have, d.of(all, t.me, 1))
	for step := 1; step < t.size; step *= 2 {
		n := min(step, t.size-step)
		t.exchange(t.me-step, have[:upTo(n)], t.me+step, have[upTo(step):upTo(step+n)])
	}
	if !t.call.Failed() {
		copy(all, have[copy(all[start:], have):])
	}
}
