package collective

import (
	"github.com/weft/weft/internal/elem"
	"github.com/weft/weft/internal/pt2pt"
)

// Uneven gather, scatter and all-to-all on the board. A rank posts the lengths of the parts that
// it sends, and the short parts themselves. A long one goes straight to its receiver, as a message.
//
// Cost: one round, and one message for each long part.

// postsParts reports whether the team has a board on which the entries leave room for parts.
func (t *team) postsParts() bool { return t.size > 1 && t.size*entryBytes <= t.maxPost/2 }

// shortPart returns the longest that is posted, where a post has a part for each of the others.
func (t *team) shortPart() int {
	return (min(t.maxPost, moveBoardBytes) - t.size*entryBytes) / (t.size - 1)
}

func (t *team) gatherPartsBoard(root int, own elem.Buffer, parts *elem.Parts) {
	k, short := t.call, t.maxPost/pt2pt.LazyShare-entryBytes // since only the root sees how long a post is
	k.Round(t.maxPost)
	if t.me == root {
		t.copyPart(parts.At(root), own) // first, since own may overlap the other parts
		t.takeParts(0, parts, short)
		return
	}
	n := entryBytes
	if own.Len() <= short {
		n += own.Len()
	}
	if room, ok := k.Reserve(n); ok {
		writePart(room, 0, entryBytes, own, short, k)
		k.Post(room, root)
	}
	if own.Len() > short {
		k.Send(root, own)
	}
}

func (t *team) scatterPartsBoard(root int, parts *elem.Parts, own elem.Buffer) {
	k, short := t.call, t.shortPart()
	k.Round(t.maxPost)
	if t.me == root {
		t.sendParts(parts, short)
		t.keepPart(own, parts)
		return
	}
	if k.AwaitPosts(root, root+1) {
		t.takePart(root, t.me, own, short)
	}
	if own.Len() > short {
		k.Recv(root, own)
	}
}

func (t *team) alltoallPartsBoard(send, recv *elem.Parts) {
	short := t.shortPart()
	send = t.stagedParts(send, recv, short)
	t.call.Round(t.maxPost)
	t.sendParts(send, short)
	t.copyPart(recv.At(t.me), send.At(t.me))
	t.takeParts(t.me, recv, short)
}

// sendParts posts a part for each member, and starts to send the long ones.
func (t *team) sendParts(parts *elem.Parts, short int) {
	n, longest := measureParts(parts, t.me, short)
	if room, ok := t.call.Reserve(n); ok {
		writeParts(room, parts, t.me, short, t.call)
		t.call.Post(room, pt2pt.Everyone)
	}
	for i := 1; i < t.size && longest > short; i++ {
		if dst := t.wrap(t.me + i); parts.At(dst).Len() > short {
			t.call.StartSend(dst, parts.At(dst))
		}
	}
}

// takeParts starts to receive the long parts, and takes one entry of every other member's post.
func (t *team) takeParts(entry int, parts *elem.Parts, short int) {
	for i := 1; i < t.size; i++ {
		if src := t.wrap(t.me + i); parts.At(src).Len() > short {
			t.call.StartRecv(src, parts.At(src))
		}
	}
	if t.call.AwaitPosts(0, t.size) {
		for member := range t.size {
			if member != t.me {
				t.takePart(member, entry, parts.At(member), short)
			}
		}
	}
}

func (t *team) takePart(member, entry int, part elem.Buffer, short int) {
	if err := readPart(t.call.Comm(), t.call.Posts(), t.call.Digest(), member, entry, part, short); err != nil {
		t.call.Fail(err)
	}
}
