package elem

// Buffer is the memory at one end of a transfer, seen as one run of bytes.
type Buffer struct {
	Mem  []byte
	Type *Type
}

// BufferOf returns the buffer that covers s.
func BufferOf[T any](s []T) Buffer { return Buffer{Mem: AsBytes(s), Type: Of[T]()} }

// Raw returns the buffer that covers b.
func Raw(b []byte) Buffer { return Buffer{Mem: b, Type: Byte} }

// Len returns the length of the run.
func (b *Buffer) Len() int { return len(b.Mem) }

// Direct returns n bytes of the run from offset at, if they lie together in
// memory, and otherwise nil.
func (b *Buffer) Direct(at, n int) []byte { return b.Mem[at : at+n] }

// Pack fills dst from the run, starting at offset at.
func (b *Buffer) Pack(dst []byte, at int) { copy(dst, b.Mem[at:]) }

// Unpack stores src into the run, starting at offset at.
func (b *Buffer) Unpack(src []byte, at int) { copy(b.Mem[at:], src) }
