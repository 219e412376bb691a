package collective

import (
	"encoding/binary"

	"github.com/weft/weft/internal/elem"
	"github.com/weft/weft/internal/pt2pt"
)

// A post of parts opens with an entry for each member: the length of its part, and above
// that where in the post the part lies, if it is short.
const (
	entryBytes = 8
	offsetAt   = 46 // bits
)

// Uneven all-to-all on the board. Every rank posts the lengths of all its parts, and the short
// parts themselves. A long one goes straight to its receiver, as a message.
//
// Cost: one round, and one message for each long part.
func (t *team) alltoallPartsBoard(send, recv *elem.Parts) {
	k := t.call
	short := (min(t.maxPost, moveBoardBytes) - t.size*entryBytes) / (t.size - 1)
	send = t.stagedParts(send, recv, short)
	k.Round(t.maxPost)
	anyLong := t.postParts(send, short)
	for i := 1; i < t.size && anyLong; i++ {
		if dst := t.wrap(t.me + i); send.At(dst).Len() > short {
			k.StartSend(dst, send.At(dst))
		}
	}
	t.copyPart(recv.At(t.me), send.At(t.me))
	if k.AwaitPosts(0, t.size) {
		for member := range t.size {
			if member != t.me {
				t.takePart(member, recv.At(member), short)
			}
		}
	}
	for i := 1; i < t.size; i++ {
		if src := t.wrap(t.me - i); recv.At(src).Len() > short {
			k.StartRecv(src, recv.At(src))
		}
	}
}

// postParts is a step that posts them, and reports whether any is too long for that.
func (t *team) postParts(parts *elem.Parts, short int) (anyLong bool) {
	at := t.size * entryBytes
	total := at
	for member := range t.size {
		switch n := parts.At(member).Len(); {
		case member == t.me:
		case n > short:
			anyLong = true
		default:
			total += n
		}
	}
	room, ok := t.call.Reserve(total)
	if !ok {
		return anyLong
	}
	for member := range t.size {
		part := parts.At(member)
		n := part.Len()
		binary.LittleEndian.PutUint64(room[member*entryBytes:], uint64(at)<<offsetAt|uint64(n))
		switch {
		case member == t.me || n > short:
			continue
		case part.Scattered():
			part.Pack(room[at:][:n], 0)
		default:
			t.call.Fill(room[at:], part.Mem)
		}
		at += n
	}
	t.call.Post(room, pt2pt.Everyone)
	return anyLong
}

// takePart checks the length of a member's part, and delivers it if it is short.
func (t *team) takePart(member int, part elem.Buffer, short int) {
	post := t.call.Posts().Whole(member)
	if len(post) < t.size*entryBytes {
		t.call.Fail(errGarbled)
		return
	}
	entry := binary.LittleEndian.Uint64(post[t.me*entryBytes:])
	switch at, sent := int(entry>>offsetAt), int64(entry%(1<<offsetAt)); {
	case sent != int64(part.Len()):
		t.call.Fail(t.call.LengthError(member, sent, part.Len()))
	case sent > int64(short):
	case at+part.Len() > len(post):
		t.call.Fail(errGarbled)
	default:
		part.Unpack(post[at:][:sent], 0)
	}
}
