package collective

import (
	"github.com/weft/weft/internal/elem"
	"github.com/weft/weft/internal/pt2pt"
)

// Allgather on the board, of one piece of every block. Every rank posts a stretch of its block, and copies all the others'.
//
// Cost: one round for each stretch of the longest block, and n bytes copied.
func (t *team) allgatherBoard(own, all []byte, blocks *division, p pt2pt.Span) {
	k, place := t.call, blocks.of(all, t.me, 1)
	for r := range t.roundsOf(p, t.postBytes(1)) {
		k.Round(r.Len())
		if r.At == 0 {
			t.post(r.Of(own), pt2pt.Everyone)
			k.Copy(place, own) // while the posts cross, and before anything overwrites own
		} else {
			t.post(r.Of(place), pt2pt.Everyone)
		}
		if k.AwaitPosts(0, t.size) {
			for member := range t.size {
				if part := r.Of(blocks.of(all, member, 1)); member != t.me {
					copy(part, k.Posted(member, len(part)))
				}
			}
		}
	}
}

// allgatherPartsBoard is the same for parts that lie apart, of which the caller's is in place.
func (t *team) allgatherPartsBoard(parts *elem.Parts, p pt2pt.Span) {
	k, own := t.call, parts.At(t.me)
	for r := range t.roundsOf(p, t.postBytes(1)) {
		k.Round(r.Len())
		if room, ok := k.Reserve(r.Within(own.Len())); ok {
			if own.Scattered() {
				own.Pack(room, min(r.At, own.Len()))
			} else {
				k.Fill(room, r.Of(own.Mem))
			}
			k.Post(room, pt2pt.Everyone)
		}
		if k.AwaitPosts(0, t.size) {
			for member := range t.size {
				if part := parts.At(member); member != t.me && r.At < part.Len() {
					part.Unpack(k.Posted(member, r.Within(part.Len())), r.At)
				}
			}
		}
	}
}
