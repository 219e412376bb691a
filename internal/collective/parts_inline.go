package collective

import (
	"context"

	"github.com/weft/weft/internal/elem"
	"github.com/weft/weft/internal/pt2pt"
)

// This file has the inline path of the uneven collectives. No rank knows whether the others' parts
// are short, but a part that is long where its receiver expects a short one is an error anyway.

// maxInlinePost bounds a post of parts that is put together on the stack.
const maxInlinePost = 256

// partsRole completes a role, given the longest part that the rank sends or receives. If a post
// could have so long a part for every member, and one such part takes little room, the others too
// take these to be short.
func partsRole(c *pt2pt.Comm, reader, first, end, longest int) pt2pt.Role {
	bytes := max(c.Size(), pt2pt.LazyShare) * (entryBytes + max(longest, entryBytes))
	return pt2pt.Role{Reader: reader, First: first, End: end, Bytes: bytes, Uneven: true}
}

// GatherPartsInline is the inline path of GathervInto.
func GatherPartsInline(ctx context.Context, c *pt2pt.Comm, root int, own elem.Buffer, parts *elem.Parts) (done bool, err error) {
	const name = "GathervInto"
	n := len(own.Mem)
	if c == nil || !suits(c, own.Type, root, n+1) {
		return false, nil
	}
	d := pt2pt.DigestOf(pt2pt.GathervInto, 0, root, 0, own.Type.Signature)
	if c.Rank() != root {
		var post [maxInlinePost]byte
		if entryBytes+n > len(post) {
			return false, nil
		}
		posts, err := c.Meet(ctx, name, d, post[:writePart(post[:], 0, entryBytes, own, n, nil)], partsRole(c, root, 0, 0, n))
		if posts.None() {
			return err != nil, err
		}
		return true, c.Part()
	}
	_, longest := measureParts(parts, root, 0)
	if !holdsOwn(c, parts, own) || longest > maxSuitedBytes {
		return false, nil
	}
	posts, err := c.Meet(ctx, name, d, nil, partsRole(c, pt2pt.NoReader, 0, c.Size(), longest))
	if posts.None() {
		return err != nil, err
	}
	return true, c.PartWith(ctx, name, d, readParts(c, posts, d, 0, own, parts))
}

// ScatterPartsInline is the inline path of ScattervInto.
func ScatterPartsInline(ctx context.Context, c *pt2pt.Comm, root int, parts *elem.Parts, own elem.Buffer) (done bool, err error) {
	const name = "ScattervInto"
	n := len(own.Mem)
	if c == nil || !suits(c, own.Type, root, n+1) {
		return false, nil
	}
	d := pt2pt.DigestOf(pt2pt.ScattervInto, 0, root, 0, own.Type.Signature)
	if c.Rank() != root {
		posts, err := c.Meet(ctx, name, d, nil, partsRole(c, pt2pt.NoReader, root, root+1, n))
		if posts.None() {
			return err != nil, err
		}
		return true, c.PartWith(ctx, name, d, readPart(c, posts, d, root, c.Rank(), own, n))
	}
	var post [maxInlinePost]byte
	posted, longest := measureParts(parts, root, len(post))
	if !holdsOwn(c, parts, own) || max(posted, longest) > len(post) {
		return false, nil
	}
	writeParts(post[:], parts, root, longest, nil)
	posts, err := c.Meet(ctx, name, d, post[:posted], partsRole(c, pt2pt.Everyone, 0, 0, longest))
	if posts.None() {
		return err != nil, err
	}
	move(own.Mem, parts.At(root).Mem)
	return true, c.Part()
}

// AlltoallPartsInline is the inline path of AlltoallvInto.
func AlltoallPartsInline(ctx context.Context, c *pt2pt.Comm, send, recv *elem.Parts) (done bool, err error) {
	const name = "AlltoallvInto"
	if c == nil || send.Len() != c.Size() {
		return false, nil
	}
	var post [maxInlinePost]byte
	me, own := c.Rank(), send.At(c.Rank())
	posted, longestOut := measureParts(send, me, len(post))
	_, longestIn := measureParts(recv, me, 0)
	if !holdsOwn(c, recv, own) || max(posted, longestOut) > len(post) || !suits(c, own.Type, 0, max(len(own.Mem), longestIn, 1)) {
		return false, nil
	}
	writeParts(post[:], send, me, longestOut, nil)
	d := pt2pt.DigestOf(pt2pt.AlltoallvInto, 0, 0, 0, own.Type.Signature)
	posts, err := c.Meet(ctx, name, d, post[:posted], partsRole(c, pt2pt.Everyone, 0, c.Size(), max(longestOut, longestIn)))
	if posts.None() {
		return err != nil, err
	}
	return true, c.PartWith(ctx, name, d, readParts(c, posts, d, me, own, recv))
}

// holdsOwn reports whether there is a part for each rank, and the caller's is as long as own.
func holdsOwn(c *pt2pt.Comm, parts *elem.Parts, own elem.Buffer) bool {
	return parts.Len() == c.Size() && len(parts.At(c.Rank()).Mem) == len(own.Mem)
}

// readParts delivers the caller's own part, and one entry of every other member's post.
func readParts(c *pt2pt.Comm, posts pt2pt.Posts, d pt2pt.Digest, entry int, own elem.Buffer, parts *elem.Parts) error {
	move(parts.At(c.Rank()).Mem, own.Mem) // first, since own may overlap the other parts
	for member := range parts.Len() {
		if part := parts.At(member); member != c.Rank() {
			if err := readPart(c, posts, d, member, entry, part, part.Len()); err != nil {
				return err
			}
		}
	}
	return nil
}

// AllgatherPartsInline is the inline path of AllgathervInto.
func AllgatherPartsInline(ctx context.Context, c *pt2pt.Comm, own elem.Buffer, parts *elem.Parts) (done bool, err error) {
	if c == nil || !holdsOwn(c, parts, own) {
		return false, nil
	}
	total, division := parts.Measure()
	if !suits(c, own.Type, 0, total) {
		return false, nil
	}
	_, longest := measureParts(parts, nobody, 0)
	posts, err := c.Meet(ctx, "AllgathervInto", pt2pt.DigestOf(pt2pt.AllgathervInto, 0, int(division), total, own.Type.Signature), own.Mem,
		pt2pt.Role{Reader: pt2pt.Everyone, End: c.Size(), Bytes: longest, Uneven: true})
	if posts.None() {
		return err != nil, err
	}
	move(parts.At(c.Rank()).Mem, own.Mem) // first, since own may overlap the other parts
	for member := range parts.Len() {
		if part := parts.At(member).Mem; member != c.Rank() {
			move(part, posts.Of(member, len(part)))
		}
	}
	return true, c.Part()
}
