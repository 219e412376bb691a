package proc

import (
	"context"
	"fmt"

	"github.com/weft/weft/internal/elem"
	"github.com/weft/weft/internal/value"
)

// MaxValueBytes is the limit of [SendValue] and [RecvValue], 256 MiB. It holds
// both for a value's data in memory and for its encoding.
const MaxValueBytes = value.MaxBytes

// SendValue is [Send] for a value that may hold strings, slices, maps and pointers.
// It sends one message, in the format of [encoding/gob] and by its rules: only
// exported fields travel, and a concrete type inside an interface needs
// [encoding/gob.Register] on both ranks. That includes v itself if T is an
// interface. Encoding costs far more than a Send, so keep bulk numbers in slices.
//
// A value beyond [MaxValueBytes] gives [ErrCount]. One that gob cannot encode gives
// [ErrType], as do a nil pointer and a value that holds itself or is nested more
// than 10,000 deep. Nothing is sent in either case.
func SendValue[T any](ctx context.Context, c *Comm, dst, tag int, v T) error {
	encoded, err := value.Encode(&v)
	if err != nil {
		return c.refuse("SendValue", err)
	}
	return c.inner().Send(ctx, dst, tag, elem.Buffer{Mem: encoded, Type: value.Type})
}

// RecvValue is [Recv] for a message from [SendValue]. T need not be the sender's
// type, only one that gob can decode it into. The status counts 1 element if there
// is a value. From [Null], and with an error, the result is the zero value.
//
// A message beyond [MaxValueBytes] gives [ErrCount], without being transferred, and
// one that does not decode as a T gives [ErrType]. Both are consumed.
func RecvValue[T any](ctx context.Context, c *Comm, src, tag int) (T, Status, error) {
	var (
		v, zero  T
		encoded  []byte
		tooLarge bool
	)
	status, err := c.inner().RecvAlloc(ctx, src, tag, value.Type, func(size int) []byte {
		tooLarge = size > MaxValueBytes
		if !tooLarge {
			encoded = make([]byte, size)
		}
		return encoded
	})
	status.Count = 0
	switch {
	case tooLarge:
		err = fmt.Errorf("%w: the message has %d bytes, over the limit of %d for a value", ErrCount, status.Bytes, MaxValueBytes)
	case err != nil || src == Null:
		return zero, Status(status), err
	default:
		err = value.Decode(encoded, &v)
	}
	if err != nil {
		operation := fmt.Sprintf("RecvValue from rank %d with tag %d", status.Source, status.Tag)
		return zero, Status(status), c.inner().Wrap(operation, err)
	}
	status.Count = 1
	return v, Status(status), nil
}
