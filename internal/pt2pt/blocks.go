package pt2pt

import (
	"fmt"

	"github.com/weft/weft/internal/base/list"
	"github.com/weft/weft/internal/base/pages"
)

// Blocks is the fixed set of receive blocks in which eager messages wait for
// their receives, packed end to end.
//
// Credit keeps the blocks at most half full, and a message is at most a quarter
// of one. So when none is free, the emptiest has room once its messages are slid
// together, and a message that is never received pins nothing but itself.
type Blocks struct {
	all     []block
	free    []*block
	current *block
	unmap   func(mem []byte)
}

type block struct {
	mem  []byte
	used int // from the start, counting gaps
	live int // bytes of messages still waiting
}

// NewBlocks makes all the blocks, or none.
func NewBlocks(count, size int) (*Blocks, error) {
	return newBlocks(count, func() ([]byte, error) { return pages.Allocate(size) }, pages.Free)
}

func newBlocks(count int, mapOne func() ([]byte, error), unmap func([]byte)) (*Blocks, error) {
	b := &Blocks{unmap: unmap}
	for i := range count {
		mem, err := mapOne()
		if err != nil {
			b.Close()
			return nil, fmt.Errorf("making receive block %d of %d: %w", i+1, count, err)
		}
		b.all = append(b.all, block{mem: mem})
	}
	b.current = &b.all[0]
	for i := count - 1; i > 0; i-- {
		b.free = append(b.free, &b.all[i])
	}
	return b, nil
}

// capacity returns how many bytes of messages the blocks can always hold.
func (b *Blocks) capacity() int { return len(b.all) * (len(b.all[0].mem) / 2) }

// store copies the body of m into a block. Waiting lists the messages already stored.
func (b *Blocks) store(m *message, body []byte, waiting *list.List[*message]) {
	if len(body) == 0 {
		m.block, m.body = nil, nil
		return
	}
	if len(body) > len(b.current.mem)-b.current.used {
		if last := len(b.free) - 1; last >= 0 {
			b.current, b.free = b.free[last], b.free[:last]
		} else {
			b.compact(waiting)
		}
	}
	m.block = b.current
	m.body = b.current.put(body)
	b.current.live += len(body)
}

func (k *block) put(body []byte) []byte {
	place := k.mem[k.used:][:len(body)]
	k.used += copy(place, body)
	return place
}

// compact closes the gaps in the emptiest block, and makes it the current one.
// Messages lie in a block in order of arrival, so each moves only downward.
func (b *Blocks) compact(waiting *list.List[*message]) {
	for i := range b.all {
		if b.all[i].live < b.current.live {
			b.current = &b.all[i]
		}
	}
	b.current.used = 0
	for m := range waiting.All() {
		if m.block == b.current {
			m.body = b.current.put(m.body)
		}
	}
}

// release gives back the room of a message's body.
func (b *Blocks) release(m *message) {
	k := m.block
	if k == nil {
		return
	}
	k.live -= len(m.body)
	if k.live == 0 {
		k.used = 0
		if k != b.current {
			b.free = append(b.free, k)
		}
	}
}

// Close unmaps the blocks. It may be called again.
func (b *Blocks) Close() {
	for _, k := range b.all {
		b.unmap(k.mem)
	}
	*b = Blocks{}
}
