package collective

import (
	"context"
	"encoding/binary"

	"github.com/weft/weft/internal/elem"
	"github.com/weft/weft/internal/pt2pt"
)

// The inline path serves a blocking call whose arguments are plainly right, and whose ranks are on
// one host and post little enough for one round. It makes and reads the very posts that the
// algorithms on the board would. Each function reports whether it has dealt with the call; if
// not, a Plan does.

// barrierInline is the inline path of Barrier.
func barrierInline(ctx context.Context, c *pt2pt.Comm, name string) (done bool, err error) {
	if c == nil {
		return false, nil
	}
	posts, err := c.Meet(ctx, name, pt2pt.DigestOf(pt2pt.Barrier, 0, 0, 0, elem.Bytes), nil, pt2pt.Role{Reader: pt2pt.Everyone, End: c.Size()})
	if posts.None() {
		return err != nil, err
	}
	takeEarlierFrames(c)
	return true, c.Part()
}

// SpreadInline is the inline path of Bcast and Scatter, in which only the root posts.
func SpreadInline(ctx context.Context, c *pt2pt.Comm, kind pt2pt.Kind, root int, t *elem.Type, send, recv []byte) (done bool, err error) {
	if c == nil {
		return false, nil
	}
	me, n := c.Rank(), len(recv)
	if kind == pt2pt.Scatter {
		n *= c.Size()
	}
	role := pt2pt.Role{Reader: pt2pt.NoReader, First: root, End: root + 1, Bytes: n}
	if me == root {
		role = pt2pt.Role{Reader: pt2pt.Everyone, Bytes: n}
	}
	if !suits(c, t, root, len(recv)) || len(send) != n && (me == root || isWhole(recv, send)) {
		return false, nil
	}
	posts, err := c.Meet(ctx, kind.String(), pt2pt.DigestOf(kind, 0, root, len(recv), t.Signature), send, role)
	switch {
	case posts.None():
		return err != nil, err
	case kind == pt2pt.Bcast && me != root:
		move(recv, posts.Of(root, n))
	case me != root:
		move(recv, posts.Block(root, me, c.Size(), len(recv)))
	case kind == pt2pt.Scatter:
		move(recv, send[me*len(recv):][:len(recv)])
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
	role := pt2pt.Role{Reader: pt2pt.Everyone, End: c.Size(), Bytes: len(send)}
	switch {
	case kind == pt2pt.Alltoall:
		block = int(uint32(len(send))/uint32(c.Size()*t.Size)) * t.Size
		at = me * block
	case kind == pt2pt.Gather && me == root:
		role.Reader = pt2pt.NoReader
	case kind == pt2pt.Gather:
		role.Reader, role.End = root, 0
	}
	if len(recv) != block*c.Size() && (role.End > 0 || isWhole(send, recv)) || kind == pt2pt.Alltoall && len(send) != len(recv) {
		return false, nil
	}
	posts, err := c.Meet(ctx, kind.String(), pt2pt.DigestOf(kind, 0, root, len(send), t.Signature), send, role)
	if posts.None() {
		return err != nil, err
	}
	if role.End > 0 {
		move(recv[me*block:], send[at:at+block]) // first, since the two may overlap
	}
	for member := range role.End {
		switch {
		case member == me:
		case kind == pt2pt.Alltoall:
			move(recv[member*block:], posts.Block(member, me, c.Size(), block))
		default:
			move(recv[member*block:], posts.Of(member, block))
		}
	}
	return true, c.Part()
}

// CombineInline is the inline path of Reduce, Allreduce, Scan and Exscan.
func CombineInline(ctx context.Context, c *pt2pt.Comm, kind pt2pt.Kind, root int, t *elem.Type, send, recv []byte, operator elem.Operator) (done bool, err error) {
	if c == nil || !suits(c, t, root, len(send)) {
		return false, nil
	}
	op, me, size, n := elem.Predefined(operator, t), c.Rank(), c.Size(), len(send)
	role := pt2pt.Role{Reader: pt2pt.Everyone, End: size, Bytes: n}
	switch {
	case kind == pt2pt.Allreduce:
	case kind == pt2pt.Reduce && me == root:
		role.Reader = pt2pt.NoReader
	case kind == pt2pt.Reduce:
		role.Reader, role.End = root, 0
	case me == size-1:
		role.Reader, role.End = pt2pt.NoReader, me
	default:
		role.End = me
	}
	ignoresRecv := kind == pt2pt.Reduce && me != root
	if op == nil || op.Wide != nil && size > 2 || !ignoresRecv && (len(recv) != n || !same(send, recv) && elem.Overlap(send, recv)) {
		return false, nil
	}
	posts, err := c.Meet(ctx, kind.String(), pt2pt.DigestOf(kind, op.Op, root, n, t.Signature), send, role)
	switch {
	case posts.None():
		return err != nil, err
	case role.End == 0 && kind == pt2pt.Scan:
		move(recv, send)
	case role.End == 0:
	case kind == pt2pt.Exscan:
		move(recv, prefix(op, posts, me, c.Spare(n)))
	case kind == pt2pt.Scan:
		op.Kernel(recv, prefix(op, posts, me, c.Spare(n)), send)
	case size > 2:
		(&terms{op, posts, size, me, n, 0, send}).combine(recv, c.Spare(spareTerms(size)*n))
	case me == 0:
		op.Kernel(recv, send, posts.Of(1, n))
	default:
		op.Kernel(recv, posts.Of(0, n), send)
	}
	return true, c.Part()
}

// ReduceScatterInline is the inline path of ReduceScatter.
func ReduceScatterInline(ctx context.Context, c *pt2pt.Comm, t *elem.Type, send, recv []byte, operator elem.Operator) (done bool, err error) {
	var post [pt2pt.CellBytes]byte
	op, n := elem.Predefined(operator, t), lengthBytes+len(send)
	if c == nil || !suits(c, t, 0, len(send)) || n > len(post) || op == nil || op.Wide != nil && c.Size() > 2 {
		return false, nil
	}
	binary.LittleEndian.PutUint64(post[:], uint64(len(recv)))
	move(post[lengthBytes:], send)
	me, size := c.Rank(), c.Size()
	posts, err := c.Meet(ctx, "ReduceScatter", pt2pt.DigestOf(pt2pt.ReduceScatter, op.Op, 0, len(send), t.Signature), post[:n], pt2pt.Role{Reader: pt2pt.Everyone, End: size, Bytes: n})
	if posts.None() {
		return err != nil, err
	}
	at, total := locateBlock(posts, size, me, len(recv), n)
	if total != int64(len(send)) { // as every rank finds
		_ = c.Part()
		return true, c.Wrap("ReduceScatter", blocksError(total, len(send)))
	}
	(&terms{op, posts, size, me, n, at, posts.Of(me, n)[at:][:len(recv)]}).combine(recv, c.Spare(spareTerms(size)*len(recv)))
	return true, c.Part()
}

// maxSuitedBytes is more than Meet takes, and little enough that no product overflows.
const maxSuitedBytes = 1 << 15

// suits reports whether the inline path can take a call whose ranks must agree on n bytes.
func suits(c *pt2pt.Comm, t *elem.Type, root, n int) bool {
	return uint(n-1) < maxSuitedBytes && uint(root) < uint(c.Size()) && c.Allows(t)
}

// isWhole reports whether one slice is passed as both a block and the array, to work in place.
func isWhole(block, all []byte) bool { return len(block) == len(all) && same(block, all) }

func move(dst, src []byte) {
	if !elem.CopyWords(dst, src) {
		copy(dst, src)
	}
}
