package proc

import (
	"context"
	"reflect"

	"github.com/weft/weft/internal/elem"
)

// Status describes a message that was received or probed.
type Status struct {
	Source, Tag int
	Count       int   // elements received; 0 from a probe
	Bytes       int64 // size of the message as sent
}

// Send, Recv, Isend and Irecv each spell out elem.BufferOf, which cannot be inlined.

// Send sends buf to rank dst, and returns when buf may be reused. That may be at
// once, or only when a receive has matched the message.
//
// If Send returns the context's error, the message is never received whole: a
// receive that had matched it gets [ErrCanceled]. A send that waits for its receive
// gives [ErrClosed] if dst has freed c.
func Send[T any](ctx context.Context, c *Comm, dst, tag int, buf []T) error {
	b := elem.Buffer{Mem: elem.AsBytes(buf), Type: elem.Scalars[reflect.TypeFor[T]().Kind()]}
	if b.Type == nil {
		b.Type = elem.Of[T]()
	}
	return c.inner().Send(ctx, dst, tag, b)
}

// Ssend is [Send] that returns only when a receive has matched the message.
func Ssend[T any](ctx context.Context, c *Comm, dst, tag int, buf []T) error {
	return c.inner().Ssend(ctx, dst, tag, elem.BufferOf(buf))
}

// Recv waits for a message from rank src with the given tag, and stores it in
// buf. Either may be a wildcard.
//
// A shorter message leaves the rest of buf alone. A longer one fills buf and gives
// [ErrTruncated]. One sent as another element type gives [ErrType], unless either
// end uses bytes. In each case the message is consumed.
//
// If the context ends before a message matches, nothing is consumed. After that,
// Recv carries on for as long as data keeps coming. After a second with none it
// returns the context's error, with buf perhaps partly written, and the whole message
// is kept for a later receive. So polling with short deadlines loses nothing.
//
// When a member of c dies, the receives from [AnySource] that are waiting fail
// with its *[PeerError]; if there are none, the next that would wait does. Later
// ones work, for as long as any other member remains.
func Recv[T any](ctx context.Context, c *Comm, src, tag int, buf []T) (Status, error) {
	b := elem.Buffer{Mem: elem.AsBytes(buf), Type: elem.Scalars[reflect.TypeFor[T]().Kind()]}
	if b.Type == nil {
		b.Type = elem.Of[T]()
	}
	status, err := c.inner().Recv(ctx, src, tag, b)
	return Status(status), err
}

// RecvAlloc is [Recv] into a new slice of just the message's length. A message of
// more than 8 GiB (1 GiB in a 32-bit program) gives [ErrCount], and is left for Recv.
func RecvAlloc[T any](ctx context.Context, c *Comm, src, tag int) ([]T, Status, error) {
	var buf []T
	status, err := c.inner().RecvAlloc(ctx, src, tag, elem.Of[T](), func(count int) []byte {
		buf = make([]T, count)
		return elem.AsBytes(buf)
	})
	if err != nil {
		buf = nil
	}
	return buf, Status(status), err
}

// Sendrecv does a [Send] and a [Recv] at once, and returns when both are over.
// Ranks that all call it never deadlock, and the two slices may overlap.
func Sendrecv[T any](ctx context.Context, c *Comm, dst, sendTag int, send []T, src, recvTag int, recv []T) (Status, error) {
	t := elem.Of[T]()
	status, err := c.inner().Sendrecv(ctx, dst, sendTag, elem.Buffer{Mem: elem.AsBytes(send), Type: t}, src, recvTag, elem.Buffer{Mem: elem.AsBytes(recv), Type: t})
	return Status(status), err
}

// Isend starts a [Send], and never waits. Any error comes through the request.
func Isend[T any](c *Comm, dst, tag int, buf []T) *Request {
	b := elem.Buffer{Mem: elem.AsBytes(buf), Type: elem.Scalars[reflect.TypeFor[T]().Kind()]}
	if b.Type == nil {
		b.Type = elem.Of[T]()
	}
	return (*Request)(c.inner().Isend(dst, tag, b))
}

// Issend starts an [Ssend], and never waits.
func Issend[T any](c *Comm, dst, tag int, buf []T) *Request {
	return (*Request)(c.inner().Issend(dst, tag, elem.BufferOf(buf)))
}

// Irecv starts a [Recv], and never waits.
func Irecv[T any](c *Comm, src, tag int, buf []T) *Request {
	b := elem.Buffer{Mem: elem.AsBytes(buf), Type: elem.Scalars[reflect.TypeFor[T]().Kind()]}
	if b.Type == nil {
		b.Type = elem.Of[T]()
	}
	return (*Request)(c.inner().Irecv(src, tag, b))
}
