package collective

import (
	"github.com/weft/weft/internal/pool"
)

// Allgather by Bruck's algorithm, for short blocks. Every rank keeps the blocks
// that it has, starting with its own, and each round doubles them with those of
// the rank that far ahead. A rotation at the end puts them in rank order.
//
// Cost: ⌈log p⌉ messages, n bytes in all, and one copy.
func (t *team) allgatherBruck(all []byte) {
	block := len(all) / t.size
	scratch := pool.Get(len(all))
	defer pool.Put(scratch)
	have := scratch.B
	copy(have, all[t.me*block:][:block])
	for step := 1; step < t.size; step *= 2 {
		n := min(step, t.size-step) * block
		t.exchange(t.me-step, have[:n], t.me+step, have[step*block:][:n])
	}
	if !t.call.Failed() {
		copy(all, have[copy(all[t.me*block:], have):])
	}
}
