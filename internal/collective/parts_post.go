package collective

import (
	"encoding/binary"

	"github.com/weft/weft/internal/elem"
	"github.com/weft/weft/internal/pt2pt"
)

// A post of parts opens with an entry for each: its length, and above that where in the
// post it lies. Only the short ones follow. The poster's entry for itself is unused.
const (
	entryBytes = 8
	offsetAt   = 46 // bits
)

// measureParts returns the length of such a post, and that of the longest part for another member.
func measureParts(parts *elem.Parts, me, short int) (post, longest int) {
	post = parts.Len() * entryBytes
	for member := range parts.Len() {
		if n := parts.At(member).Len(); member != me {
			longest = max(longest, n)
			if n <= short {
				post += n
			}
		}
	}
	return post, longest
}

// writeParts fills in a post.
func writeParts(post []byte, parts *elem.Parts, me, short int, k *pt2pt.Call) {
	at := parts.Len() * entryBytes
	for member := range parts.Len() {
		if member != me {
			at = writePart(post, member, at, parts.At(member), short, k)
		}
	}
}

// writePart fills in one entry, and puts a short part at the given place. It returns the place of
// the next. The call is nil unless the post is room that it has reserved.
func writePart(post []byte, entry, at int, part elem.Buffer, short int, k *pt2pt.Call) (next int) {
	n := part.Len()
	binary.LittleEndian.PutUint64(post[entry*entryBytes:], uint64(at)<<offsetAt|uint64(n))
	switch {
	case n > short:
		return at
	case part.Scattered():
		part.Pack(post[at:][:n], 0)
	case k == nil:
		move(post[at:], part.Mem)
	default:
		k.Fill(post[at:], part.Mem)
	}
	return at + n
}

// readPart checks the length of one of the parts that a member has posted, and delivers it if it is short.
func readPart(c *pt2pt.Comm, posts pt2pt.Posts, d pt2pt.Digest, member, entry int, part elem.Buffer, short int) error {
	post := posts.Whole(member)
	if len(post) < (entry+1)*entryBytes {
		return errGarbled
	}
	word := binary.LittleEndian.Uint64(post[entry*entryBytes:])
	switch at, sent := int(word>>offsetAt), int64(word%(1<<offsetAt)); {
	case sent != int64(part.Len()):
		return c.LengthError(d, member, sent, part.Len())
	case sent > int64(short):
	case at+part.Len() > len(post):
		return errGarbled
	case part.Scattered():
		part.Unpack(post[at:][:sent], 0)
	default:
		move(part.Mem, post[at:][:sent])
	}
	return nil
}
