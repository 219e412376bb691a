package elem

import "unsafe"

// operands views a kernel's arguments as slices of one length, which frees the
// loops of bounds checks. Elements hold no pointers, so alignment matters only
// to the processor, and kernel_align.go sees to that.
func operands[T any](dst, left, right []byte) (d, l, r []T) {
	n := len(dst) / int(unsafe.Sizeof(d[0]))
	if n > 0 { // a *T to fewer bytes than a T is invalid even if nothing reads through it
		d = unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(dst))), n)
		l = unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(left[:len(dst)]))), n)
		r = unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(right[:len(dst)]))), n)
	}
	return d[:n], l[:n], r[:n]
}

func sum[T number | complex64 | complex128](dst, left, right []byte) {
	d, l, r := operands[T](dst, left, right)
	for i := range d {
		d[i] = l[i] + r[i]
	}
}

func prod[T number | complex64](dst, left, right []byte) {
	d, l, r := operands[T](dst, left, right)
	for i := range d {
		d[i] = l[i] * r[i]
	}
}

// prodComplex128 rounds each product. Left to itself the compiler fuses it with
// the addition on some processors, and ranks on unlike hosts would disagree.
func prodComplex128(dst, left, right []byte) {
	d, l, r := operands[complex128](dst, left, right)
	for i := range d {
		a, b, x, y := real(l[i]), imag(l[i]), real(r[i]), imag(r[i])
		d[i] = complex(float64(a*x)-float64(b*y), float64(a*y)+float64(b*x))
	}
}

func minimum[T number](dst, left, right []byte) {
	d, l, r := operands[T](dst, left, right)
	for i := range d {
		d[i] = min(l[i], r[i])
	}
}

func maximum[T number](dst, left, right []byte) {
	d, l, r := operands[T](dst, left, right)
	for i := range d {
		d[i] = max(l[i], r[i])
	}
}

func minLoc[V number](dst, left, right []byte) {
	d, l, r := operands[loc[V]](dst, left, right)
	for i := range d {
		d[i] = choose(l[i], r[i], l[i].Value < r[i].Value, r[i].Value < l[i].Value)
	}
}

func maxLoc[V number](dst, left, right []byte) {
	d, l, r := operands[loc[V]](dst, left, right)
	for i := range d {
		d[i] = choose(l[i], r[i], l[i].Value > r[i].Value, r[i].Value > l[i].Value)
	}
}

// choose returns the winner, given how the values compare. A NaN beats every
// number, as in min and max, and ties with another NaN; otherwise the result
// would depend on how a reduction is grouped.
func choose[V number](a, b loc[V], aWins, bWins bool) loc[V] {
	if aWins == bWins {
		aWins, bWins = a.Value != a.Value, b.Value != b.Value
	}
	if aWins == bWins {
		bWins = b.Index < a.Index
	}
	if bWins {
		return b
	}
	return a
}

// The bitwise operators do not care where elements end, so they go a word at a time.

func and(dst, left, right []byte) {
	d, l, r := operands[uint64](dst, left, right)
	for i := range d {
		d[i] = l[i] & r[i]
	}
	for i := 8 * len(d); i < len(dst); i++ {
		dst[i] = left[i] & right[i]
	}
}

func or(dst, left, right []byte) {
	d, l, r := operands[uint64](dst, left, right)
	for i := range d {
		d[i] = l[i] | r[i]
	}
	for i := 8 * len(d); i < len(dst); i++ {
		dst[i] = left[i] | right[i]
	}
}

func xor(dst, left, right []byte) {
	d, l, r := operands[uint64](dst, left, right)
	for i := range d {
		d[i] = l[i] ^ r[i]
	}
	for i := 8 * len(d); i < len(dst); i++ {
		dst[i] = left[i] ^ right[i]
	}
}

func takeLeft(dst, left, _ []byte) { copy(dst, left) }

func takeRight(dst, _, right []byte) { copy(dst, right) }
