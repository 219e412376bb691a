package elem

import (
	"fmt"
	"math"

	"github.com/weft/weft/internal/base/errs"
)

// Buffer is the memory at one end of a transfer, seen as one sequence of bytes.
// It is four words, so that it is passed in registers. The zero Buffer is empty.
type Buffer struct {
	// Mem is the sequence itself, unless the Type has a Layout. Then it reaches from
	// the lowest element picked to the highest, gaps and all.
	Mem  []byte
	Type *Type
}

// BufferOf returns the buffer that covers s.
func BufferOf[T any](s []T) Buffer { return Buffer{Mem: AsBytes(s), Type: Of[T]()} }

// Raw returns the buffer that covers b.
func Raw(b []byte) Buffer { return Buffer{Mem: b, Type: Byte} }

// Scatter returns the buffer of the elements that l picks from s, or of all of s
// if l is nil. Its Type has a Layout only if those elements do not lie together.
// An error wraps errs.ErrCount.
func Scatter[T any](s []T, l *Layout, writing bool) (Buffer, error) {
	if l == nil {
		return BufferOf(s), nil
	}
	t := Of[T]()
	if err := l.check(len(s), t, writing); err != nil {
		return Buffer{Type: t}, err
	}
	if t.Size > 0 && (len(l.axes) > 0 || len(l.list) > 1) {
		t = l.derive(t)
	}
	return Buffer{Mem: AsBytes(s[l.lo:l.hi]), Type: t}, nil
}

// check rejects a layout that does not suit a slice of n elements.
func (l *Layout) check(n int, t *Type, writing bool) error {
	switch {
	case l.hi > n:
		return fmt.Errorf("%w: the layout picks element %d of a slice of length %d", errs.ErrCount, l.hi-1, n)
	case l.repeats && writing:
		return fmt.Errorf("%w: the layout would write an element twice", errs.ErrCount)
	case l.repeats && t.Size > 0 && l.count > math.MaxInt/t.Size:
		return fmt.Errorf("%w: the bytes of the layout's %d elements of type %s overflow an int", errs.ErrCount, l.count, t.Name)
	}
	return nil
}

// A derivedType is the Type of the elements of a plain one under a layout.
type derivedType struct {
	Type
	plain *Type
}

func (l *Layout) derive(plain *Type) *Type {
	d := l.latest.Load()
	if d == nil || d.plain != plain {
		d = &derivedType{*plain, plain}
		d.Layout = l
		l.latest.Store(d)
	}
	return &d.Type
}

// Scattered reports whether a layout picks the sequence from the memory.
func (b Buffer) Scattered() bool { return b.Type != nil && b.Type.Layout != nil }

// Len returns the length of the sequence.
func (b Buffer) Len() int {
	if b.Scattered() {
		return b.Type.Layout.count * b.Type.Size
	}
	return len(b.Mem)
}

// Direct returns n bytes of the sequence from offset at, if they lie together in
// memory, and otherwise nil.
func (b *Buffer) Direct(at, n int) []byte {
	if b.Scattered() {
		return b.together(at, n)
	}
	return b.Mem[at:][:n]
}

// Pack fills dst from the sequence, starting at offset at.
func (b *Buffer) Pack(dst []byte, at int) {
	if b.Scattered() {
		b.move(dst, at, packing)
	} else {
		Copy(dst, b.Mem[at:])
	}
}

// Unpack stores src into the sequence, starting at offset at. Src may be the very
// bytes that Direct returned for that offset.
func (b *Buffer) Unpack(src []byte, at int) {
	if b.Scattered() {
		b.move(src, at, unpacking)
	} else {
		Copy(b.Mem[at:], src)
	}
}

// CopyTo packs the whole sequence into mem, which has its length, and returns mem
// as a buffer of the same elements that is not scattered.
func (b *Buffer) CopyTo(mem []byte) Buffer {
	b.Pack(mem, 0)
	if !b.Scattered() {
		return Buffer{Mem: mem, Type: b.Type}
	}
	plain := *b.Type
	plain.Layout = nil
	return Buffer{Mem: mem, Type: &plain}
}
