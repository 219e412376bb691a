package proc

import (
	"github.com/weft/weft/internal/elem"
	"github.com/weft/weft/internal/pt2pt"
)

// Alloc returns n zeroed elements in memory that the other ranks of this host can map. A long
// message that is sent from any part of the slice, by any call and on any communicator of
// c's job, is then copied just once, by its receiver. Where no memory can be shared, the
// slice is private, and works all the same.
//
// Allocating is slow, so keep the slice for many messages. It lasts until [Free], even after
// [Job.Close], and the garbage collector does not free it. It may be outside Go's heap, where the
// race detector misses races. It then takes a memory mapping, and Alloc fails near the system's
// limit on those.
func Alloc[T any](c *Comm, n int) ([]T, error) {
	if c == nil {
		return nil, pt2pt.ErrNil
	}
	mem, err := c.inner().Endpoint().Alloc(elem.Of[T](), n)
	if err != nil {
		return nil, c.inner().Wrap("Alloc", err)
	}
	if len(mem) == 0 {
		return make([]T, n), nil // which takes no memory either
	}
	return elem.As[T](mem), nil
}

// Free gives back a slice from [Alloc] on any communicator of c's job. It may have been
// shortened, but must start where it did. No operation may be pending on it, and using it
// afterwards may crash the program. A slice that is not allocated gives [ErrClosed].
func Free[T any](c *Comm, s []T) error {
	if c == nil {
		return pt2pt.ErrNil
	}
	mem := elem.AsBytes(s[:cap(s)])
	if len(mem) == 0 {
		return nil
	}
	return c.inner().Wrap("Free", c.inner().Endpoint().Free(mem))
}
