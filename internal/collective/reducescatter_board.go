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
	at, total := locateBlock(k.Posts(), x.size, x.me, len(result), posted)
	if total != int64(len(own)) {
		k.Fail(blocksError(total, len(own)))
		return
	}
	x.combinePosts(result, k.Posted(x.me, posted)[at:][:len(result)], posted, at, spares)
}

// locateBlock returns where a member's block starts in such posts, and how long all the blocks are.
func locateBlock(posts pt2pt.Posts, size, me, own, posted int) (at int, total int64) {
	for member := range size {
		if member == me {
			at, total = lengthBytes+int(total), total+int64(own)
		} else {
			total += int64(min(binary.LittleEndian.Uint64(posts.Of(member, posted)), maxLength))
		}
	}
	return at, total
}
