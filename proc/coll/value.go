package coll

import (
	"context"
	"fmt"

	"github.com/weft/weft/internal/collective"
	"github.com/weft/weft/internal/pt2pt"
	"github.com/weft/weft/internal/value"
	"github.com/weft/weft/proc"
)

// BcastValue sets *v on every other rank to a copy of the root's. Like the other collectives on
// values, it takes whatever [proc.SendValue] does, within the same limits. A value that cannot be
// encoded fails the call. One that cannot be decoded gives [proc.ErrType] on that rank alone.
func BcastValue[T any](ctx context.Context, c *proc.Comm, root int, v *T) error {
	var encoded []byte
	var wrong error
	switch {
	case v == nil:
		wrong = fmt.Errorf("%w: v is a nil pointer", proc.ErrType)
	case c.Rank() == root:
		encoded, wrong = value.Encode(v)
	}
	k, err := begin[byte](ctx, c, "BcastValue", pt2pt.BcastValue, root, wrong)
	if err != nil {
		return err
	}
	k.CountParts(sameBytes(encoded))
	collective.Bcastv(k, root, encoded, func(_, bytes int) []byte { return allocate(&encoded, bytes) })
	if err := k.End(); err != nil || c.Rank() == root {
		return err
	}
	decoded, err := decode[T](c, "BcastValue", root, encoded)
	if err == nil {
		*v = decoded
	}
	return err
}

// GatherValues gives the root a copy of every rank's v. Other ranks get nil.
func GatherValues[T any](ctx context.Context, c *proc.Comm, root int, v T) ([]T, error) {
	encoded, wrong := value.Encode(&v)
	parts, err := gatherv(ctx, c, "GatherValues", pt2pt.GatherValues, root, encoded, wrong)
	if parts == nil {
		return nil, err
	}
	return decodeAll[T](c, "GatherValues", parts)
}

// AllgatherValues gives every rank a copy of every rank's v.
func AllgatherValues[T any](ctx context.Context, c *proc.Comm, v T) ([]T, error) {
	encoded, wrong := value.Encode(&v)
	parts, err := allgatherv(ctx, c, "AllgatherValues", pt2pt.AllgatherValues, encoded, wrong)
	if err != nil {
		return nil, err
	}
	return decodeAll[T](c, "AllgatherValues", parts)
}

// ScatterValues gives rank r a copy of the root's send[r].
func ScatterValues[T any](ctx context.Context, c *proc.Comm, root int, send []T) (T, error) {
	var parts [][]byte
	var wrong error
	if c.Rank() == root {
		parts, wrong = encodeAll(c, send)
	}
	encoded, err := scatterv(ctx, c, "ScatterValues", pt2pt.ScatterValues, root, parts, wrong)
	if err != nil {
		return *new(T), err
	}
	return decode[T](c, "ScatterValues", root, encoded)
}

func encodeAll[T any](c *proc.Comm, values []T) (parts [][]byte, err error) {
	if err := partsError(c, "send", len(values)); err != nil {
		return nil, err
	}
	parts = make([][]byte, len(values))
	for rank := range values {
		if parts[rank], err = value.Encode(&values[rank]); err != nil {
			return nil, fmt.Errorf("the value for rank %d: %w", rank, err)
		}
	}
	return parts, nil
}

func decode[T any](c *proc.Comm, name string, src int, encoded []byte) (T, error) {
	var v, zero T
	if err := value.Decode(encoded, &v); err != nil {
		return zero, inner(c).Wrap(name, fmt.Errorf("the value from rank %d: %w", src, err))
	}
	return v, nil
}

func decodeAll[T any](c *proc.Comm, name string, parts [][]byte) (values []T, err error) {
	values = make([]T, len(parts))
	for rank, encoded := range parts {
		if values[rank], err = decode[T](c, name, rank, encoded); err != nil {
			return nil, err
		}
	}
	return values, nil
}
