package collective

import (
	"context"

	"github.com/weft/weft/internal/elem"
	"github.com/weft/weft/internal/pt2pt"
)

// The inline path serves a blocking call whose arguments are plainly right, and whose ranks are on
// one host and each post a few bytes. It makes and reads the very posts that the algorithms on
// the board would. Each function reports whether it has dealt with the call; if not, a Plan does.

// BarrierInline is the inline path of Barrier.
func BarrierInline(ctx context.Context, c *pt2pt.Comm) (done bool, err error) {
	if c == nil {
		return false, nil
	}
	posts, err := c.Meet(ctx, pt2pt.DigestOf(pt2pt.Barrier, 0, 0, 0, elem.Bytes), nil, pt2pt.Role{Reader: pt2pt.Everyone, End: c.Size()})
	if posts.None() {
		return err != nil, err
	}
	return true, c.Part()
}

// SpreadInline is the inline path of Bcast and Scatter, in which only the root posts.
func SpreadInline(ctx context.Context, c *pt2pt.Comm, kind pt2pt.Kind, root int, t *elem.Type, send, recv []byte) (done bool, err error) {
	if c == nil {
		return false, nil
	}
	n, at := len(recv), 0
	if kind == pt2pt.Scatter {
		n, at = n*c.Size(), n*c.Rank()
	}
	role := pt2pt.Role{Reader: pt2pt.NoReader, First: root, End: root + 1}
	if c.Rank() == root {
		role = pt2pt.Role{Reader: pt2pt.Everyone}
	}
	if !suits(c, t, root, len(recv)) || n > pt2pt.InlineBytes || len(send) != n && (c.Rank() == root || isWhole(recv, send)) {
		return false, nil
	}
	posts, err := c.Meet(ctx, pt2pt.DigestOf(kind, 0, root, len(recv), t.Signature), send, role)
	if posts.None() {
		return err != nil, err
	}
	if c.Rank() != root || kind == pt2pt.Scatter {
		move(recv, posts.Inline(root)[at:at+len(recv)])
	}
	return true, c.Part()
}

// CollectInline is the inline path of Gather, Allgather and Alltoall, in which a rank that
// receives takes a block from every post.
func CollectInline(ctx context.Context, c *pt2pt.Comm, kind pt2pt.Kind, root int, t *elem.Type, send, recv []byte) (done bool, err error) {
	if c == nil || !suits(c, t, root, len(send)) {
		return false, nil
	}
	me, block, at := c.Rank(), len(send), 0
	role := pt2pt.Role{Reader: pt2pt.Everyone, End: c.Size()}
	switch {
	case kind == pt2pt.Alltoall:
		block = int(uint32(len(send))/uint32(c.Size()*t.Size)) * t.Size
		at = me * block
	case kind == pt2pt.Gather && me == root:
		role.Reader = pt2pt.NoReader
	case kind == pt2pt.Gather:
		role = pt2pt.Role{Reader: root}
	}
	if len(recv) != block*c.Size() && (role.End > 0 || isWhole(send, recv)) || kind == pt2pt.Alltoall && len(send) != len(recv) {
		return false, nil
	}
	posts, err := c.Meet(ctx, pt2pt.DigestOf(kind, 0, root, len(send), t.Signature), send, role)
	if posts.None() {
		return err != nil, err
	}
	if role.End > 0 {
		move(recv[me*block:], send[at:at+block]) // first, since the two may overlap
	}
	for member := range role.End {
		if member != me {
			move(recv[member*block:], posts.Inline(member)[at:at+block])
		}
	}
	return true, c.Part()
}

// CombineInline is the inline path of Reduce, Allreduce, Scan and Exscan. It hands neither
// buffer to the operator, so they may overlap, and may lie on the stack.
func CombineInline(ctx context.Context, c *pt2pt.Comm, kind pt2pt.Kind, root int, t *elem.Type, send, recv []byte, operator elem.Operator) (done bool, err error) {
	if c == nil || !suits(c, t, root, len(send)) {
		return false, nil
	}
	op, me, size, n := elem.Predefined(operator, t), c.Rank(), c.Size(), len(send)
	role := pt2pt.Role{Reader: pt2pt.Everyone, End: size}
	switch {
	case kind == pt2pt.Allreduce:
	case kind == pt2pt.Reduce && me == root:
		role.Reader = pt2pt.NoReader
	case kind == pt2pt.Reduce:
		role = pt2pt.Role{Reader: root}
	case me == size-1:
		role = pt2pt.Role{Reader: pt2pt.NoReader, End: me}
	default:
		role.End = me
	}
	if op == nil || op.Wide != nil && size > 2 || len(recv) != n && role.Reader != root {
		return false, nil
	}
	posts, err := c.Meet(ctx, pt2pt.DigestOf(kind, op.Op, root, n, t.Signature), send, role)
	if posts.None() {
		return err != nil, err
	}
	if role.End == 0 {
		if kind == pt2pt.Scan {
			move(recv, send)
		}
		return true, c.Part()
	}
	own, spares := c.Spare()[:n], c.Spare()[pt2pt.InlineBytes:]
	move(own, send)
	switch {
	case kind == pt2pt.Exscan:
		own = prefix(op, posts, me, spares[:n])
	case kind == pt2pt.Scan:
		op.Kernel(own, prefix(op, posts, me, spares[:n]), own)
	case size > 2:
		(&terms{op, posts, size, me, n, 0, own}).combine(own, spares)
	case me == 0:
		op.Kernel(own, own, posts.Inline(1)[:n])
	default:
		op.Kernel(own, posts.Inline(0)[:n], own)
	}
	move(recv, own)
	return true, c.Part()
}

// suits reports whether the inline path can take a call whose ranks must agree on n bytes.
func suits(c *pt2pt.Comm, t *elem.Type, root, n int) bool {
	return uint(n-1) < pt2pt.InlineBytes && uint(root) < uint(c.Size()) && c.Allows(t)
}

// isWhole reports whether one slice is passed as both a block and the array, to work in place.
func isWhole(block, all []byte) bool { return len(block) == len(all) && same(block, all) }

func move(dst, src []byte) {
	if !elem.CopyWords(dst, src) {
		copy(dst, src)
	}
}
