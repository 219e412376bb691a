package proc

import (
	"cmp"
	"context"
	"fmt"

	"github.com/weft/weft/internal/elem"
	"github.com/weft/weft/internal/pt2pt"
)

// Layout picks elements of a slice, in an order, by their offsets from its start:
// a column of a matrix, say, or a face of a grid. A transfer through a layout
// moves only those elements, piece by piece, and leaves the gaps alone. The
// layout does not travel, so the other end may use another one, or none.
//
// A Layout never changes, suits every element type, and may be used by many calls
// at once. A nil one picks the whole slice.
//
// A call gives [ErrCount], and does nothing, if its layout picks an element beyond
// the slice or would write one twice. Reading one twice is fine.
type Layout elem.Layout

func (l *Layout) inner() *elem.Layout { return (*elem.Layout)(l) }

// Strided returns the layout of count blocks of length elements each, whose starts
// are stride elements apart. The first starts at offset 0, so slice the buffer to
// start elsewhere. The layout's size in memory does not depend on count.
//
// Negative numbers, and those that overflow, give [ErrCount].
func Strided(count, length, stride int) (*Layout, error) {
	l, err := elem.Strided(count, length, stride)
	return newLayout("Strided", l, err)
}

// Indexed returns the layout whose block i is lengths[i] elements from offsets[i].
// Blocks may come in any order, and may be empty. It keeps neither slice.
//
// Negative numbers, those that overflow, and slices of unequal lengths give [ErrCount].
func Indexed(offsets, lengths []int) (*Layout, error) {
	l, err := elem.Indexed(offsets, lengths)
	return newLayout("Indexed", l, err)
}

// Subarray returns the layout of a box within a row-major array, which is one
// whose last index varies fastest. In dimension d the array has sizes[d] elements,
// and the box has lengths[d] of them from starts[d]. It keeps none of the slices,
// and its size in memory depends only on the number of dimensions.
//
// A box outside the array, an array whose size overflows, and slices that are
// empty or of unequal lengths give [ErrCount].
func Subarray(sizes, lengths, starts []int) (*Layout, error) {
	l, err := elem.Subarray(sizes, lengths, starts)
	return newLayout("Subarray", l, err)
}

func newLayout(constructor string, l *elem.Layout, err error) (*Layout, error) {
	if err != nil {
		return nil, fmt.Errorf("weft: %s: %w", constructor, err)
	}
	return (*Layout)(l), nil
}

// SendLayout is [Send] of the elements that l picks from buf.
func SendLayout[T any](ctx context.Context, c *Comm, dst, tag int, buf []T, l *Layout) error {
	b, err := elem.Scatter(buf, l.inner(), false)
	if err != nil {
		return c.refuse("SendLayout", err)
	}
	return c.inner().Send(ctx, dst, tag, b)
}

// RecvLayout is [Recv] into the elements that l picks from buf. A shorter message
// fills those that l picks first.
func RecvLayout[T any](ctx context.Context, c *Comm, src, tag int, buf []T, l *Layout) (Status, error) {
	b, err := elem.Scatter(buf, l.inner(), true)
	if err != nil {
		return Status{}, c.refuse("RecvLayout", err)
	}
	status, err := c.inner().Recv(ctx, src, tag, b)
	return Status(status), err
}

// IsendLayout starts a [SendLayout], and never waits. The request owns only the
// elements that l picks.
func IsendLayout[T any](c *Comm, dst, tag int, buf []T, l *Layout) *Request {
	b, err := elem.Scatter(buf, l.inner(), false)
	if err != nil {
		return (*Request)(pt2pt.Completed(c.refuse("IsendLayout", err)))
	}
	return (*Request)(c.inner().Isend(dst, tag, b))
}

// IrecvLayout starts a [RecvLayout], and never waits. The request owns only the
// elements that l picks, so other transfers may use the gaps meanwhile.
func IrecvLayout[T any](c *Comm, src, tag int, buf []T, l *Layout) *Request {
	b, err := elem.Scatter(buf, l.inner(), true)
	if err != nil {
		return (*Request)(pt2pt.Completed(c.refuse("IrecvLayout", err)))
	}
	return (*Request)(c.inner().Irecv(src, tag, b))
}

// SendrecvLayout is [Sendrecv] of the elements that the layouts pick from send and from recv,
// which may be one slice.
func SendrecvLayout[T any](ctx context.Context, c *Comm, dst, sendTag int, send []T, sendLayout *Layout, src, recvTag int, recv []T, recvLayout *Layout) (Status, error) {
	out, sendErr := elem.Scatter(send, sendLayout.inner(), false)
	in, recvErr := elem.Scatter(recv, recvLayout.inner(), true)
	if err := cmp.Or(sendErr, recvErr); err != nil {
		return Status{}, c.refuse("SendrecvLayout", err)
	}
	status, err := c.inner().Sendrecv(ctx, dst, sendTag, out, src, recvTag, in)
	return Status(status), err
}

// refuse names the operation and the caller in the error of a call that never starts.
func (c *Comm) refuse(operation string, cause error) error {
	if c == nil {
		return pt2pt.ErrNil
	}
	return c.inner().Wrap(operation, cause)
}
