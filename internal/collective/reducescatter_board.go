package collective

import (
	"encoding/binary"

	"github.com/weft/weft/internal/pt2pt"
)

// Reduce-scatter on the board. In each round every rank posts the same stretch of every block,
// and combines its own block's from all the posts. The result must not overlap own.
//
// Cost: one round for each stretch of the longest block, and n bytes posted and combined.
func (x *reduction) reduceScatterBoard(blocks *division, result, own []byte) {
	k, longest := x.call, blocks.longest(x.size)
	stretch := min(longest, whole(x.postBytes(1)/x.size, x.op.Size))
	spares, posted := x.spares(stretch), x.size*stretch
	for r := range x.rounds(longest, stretch) {
		k.Round(posted)
		if room, ok := k.Reserve(posted); ok {
			for member := range x.size {
				if member != x.me {
					k.Fill(room[member*stretch:], r.Of(blocks.of(own, member, 1)))
				}
			}
			k.Post(room, pt2pt.Everyone)
		}
		if k.AwaitPosts(0, x.size) {
			x.combinePosts(r.Of(result), r.Of(blocks.of(own, x.me, 1)), posted, x.me*stretch, spares)
		}
	}
}

// Reduce-scatter on the board, for latency. Every rank posts the length of its block before all
// that it has, so the same round tells it where its block starts.
//
// Cost: one round, and n bytes posted and combined.
func (x *reduction) reduceScatterShort(result, own []byte) {
	k, posted := x.call, lengthBytes+len(own)
	spares := x.spares(min(len(result), len(own)))
	k.Round(posted)
	if room, ok := k.Reserve(posted); ok {
		copy(room[lengthBytes:], own)
		binary.LittleEndian.PutUint64(room, uint64(len(result)))
		k.Post(room, pt2pt.Everyone)
	}
	if !k.AwaitPosts(0, x.size) {
		return
	}
	var at, total int64
	for member := range x.size {
		n := uint64(len(result))
		if member == x.me {
			at = total
		} else {
			n = binary.LittleEndian.Uint64(k.Posted(member, posted))
		}
		total += int64(min(n, maxLength))
	}
	if x.checkBlocks(total, len(own)) {
		from := lengthBytes + int(at)
		x.combinePosts(result, k.Posted(x.me, posted)[from:][:len(result)], posted, from, spares)
	}
}
