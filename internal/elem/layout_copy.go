package elem

import "unsafe"

// together is Direct for a scattered buffer.
func (b *Buffer) together(at, n int) []byte {
	if n == 0 {
		return b.Mem[:0]
	}
	l, size := b.Type.Layout, b.Type.Size
	index, skip := b.locate(at)
	if r := l.row(index); n <= r.length*size-skip {
		return b.Mem[(r.offset-l.lo)*size+skip:][:n]
	}
	return nil
}

// locate returns which run of a scattered buffer holds the byte at, and how many
// bytes into the run that is.
func (b *Buffer) locate(at int) (index, skip int) {
	size := b.Type.Size
	index, skip = b.Type.Layout.locate(at / size)
	return index, skip*size + at%size
}

// A direction says which way bytes go between a scattered buffer and packed ones.
type direction bool

const (
	packing   direction = false
	unpacking direction = true
)

// move is Pack or Unpack for a scattered buffer.
func (b *Buffer) move(packed []byte, at int, way direction) {
	packed = packed[:min(len(packed), b.Len()-at)]
	if len(packed) == 0 {
		return
	}
	index, skip := b.locate(at)
	if b.Type.Layout.list != nil {
		b.moveListed(packed, index, skip, way)
	} else {
		b.moveRegular(packed, index, skip, way)
	}
}

func (b *Buffer) moveListed(packed []byte, index, skip int, way direction) {
	l, size := b.Type.Layout, b.Type.Size
	for _, r := range l.list[index:] {
		n := min(r.length*size-skip, len(packed))
		dst, src := packed[:n], b.Mem[(r.offset-l.lo)*size+skip:][:n]
		if way == unpacking {
			dst, src = src, dst
		}
		switch n { // for a lone number, a call would cost more than the copying
		case 4:
			*(*[4]byte)(dst) = [4]byte(src)
		case 8:
			*(*[8]byte)(dst) = [8]byte(src)
		default:
			copy(dst, src)
		}
		packed, skip = packed[n:], 0
		if len(packed) == 0 {
			return
		}
	}
}

func (b *Buffer) moveRegular(packed []byte, index, skip int, way direction) {
	l, size := b.Type.Layout, b.Type.Size
	for len(packed) > 0 {
		r := l.row(index)
		width, n := min(r.length*size-skip, len(packed)), 1
		if skip == 0 {
			n = min(r.count, len(packed)/width)
		}
		dst, src := blocks{packed, width}, blocks{b.Mem[(r.offset-l.lo)*size+skip:], r.stride * size}
		if way == unpacking {
			dst, src = src, dst
		}
		copyBlocks(dst, src, width, n)
		packed, index, skip = packed[n*width:], index+n, 0
	}
}

// blocks is memory in which a block starts every step bytes.
type blocks struct {
	mem  []byte
	step int
}

// copyBlocks copies n blocks of width bytes. Neither number is 0.
func copyBlocks(dst, src blocks, width, n int) {
	_, _ = dst.mem[(n-1)*dst.step+width-1], src.mem[(n-1)*src.step+width-1]
	switch width {
	case 1:
		copyAs[[1]byte](dst, src, n)
	case 2:
		copyAs[[2]byte](dst, src, n)
	case 4:
		copyAs[[4]byte](dst, src, n)
	case 8:
		copyAs[[8]byte](dst, src, n)
	case 12:
		copyAs[[12]byte](dst, src, n)
	case 16:
		copyAs[[16]byte](dst, src, n)
	case 24:
		copyAs[[24]byte](dst, src, n)
	case 32:
		copyAs[[32]byte](dst, src, n)
	default:
		for i := range n {
			copy(dst.mem[i*dst.step:][:width], src.mem[i*src.step:])
		}
	}
}

// copyAs copies n blocks as values of B, an array of bytes, which needs no
// alignment. It is unsafe so that the loop is only loads and stores: the caller
// has checked that the last block is in bounds.
func copyAs[B any](dst, src blocks, n int) {
	to, from := unsafe.Pointer(&dst.mem[0]), unsafe.Pointer(&src.mem[0])
	for i := range n {
		*(*B)(unsafe.Add(to, i*dst.step)) = *(*B)(unsafe.Add(from, i*src.step))
	}
}
