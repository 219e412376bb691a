//go:build (amd64 || arm64) && !purego && !race

package elem

import "unsafe"

// A routine is a kernel in assembly, over n bytes, where n >= routineBytes.
//
// It has no scalar loop for the tail. It computes the last vector before it
// stores anything, and stores that vector last, over whatever the main loop has
// already written there. So it stays right when dst is also an operand.
type routine func(dst, left, right *byte, n int)

const (
	// routineBytes is the length of the widest vector.
	routineBytes = 32

	// vectorElements is the length from which a routine repays the cost of
	// calling it. So many elements must fill a vector.
	vectorElements = 12

	// pieceBytes bounds one call of a routine to some microseconds. Assembly
	// cannot be preempted, so a long call would hold up the garbage collector
	// and with it every goroutine.
	pieceBytes = 64 << 10
)

// vectorise installs the routines, if the processor can run them.
func (table *kernelTable) vectorise() {
	if !hasVectors() {
		return
	}
	addVector[int32](table, classInt32, sumInt32, minInt32, maxInt32)
	addVector[int64](table, classInt64, sumInt64, minInt64, maxInt64)
	addVector[uint32](table, classUint32, sumInt32, minUint32, maxUint32)
	addVector[uint64](table, classUint64, sumInt64, minUint64, maxUint64)
	addVector[float32](table, classFloat32, sumFloat32, minFloat32, maxFloat32)
	addVector[float64](table, classFloat64, sumFloat64, minFloat64, maxFloat64)

	// Complex numbers add part by part.
	table[classComplex64][Sum] = table[classFloat32][Sum]
	table[classComplex128][Sum] = table[classFloat64][Sum]

	if hasFloat16Vectors() {
		addHalfVector(table, classFloat16, sumFloat16, prodFloat16, minFloat16, maxFloat16)
	}
	addHalfVector(table, classBFloat16, sumBFloat16, prodBFloat16, minBFloat16, maxBFloat16)
}

// addVector repeats the portable loops instead of calling them, since on one
// element a second call costs as much as the work. It is not inlined, because
// the compiler would then inline nothing into the copies of its closures.
//
//go:noinline
func addVector[T number](table *kernelTable, class Class, sums, minima, maxima routine) {
	row := &table[class]
	row[Sum] = func(dst, left, right []byte) {
		if worthVectors[T](dst) {
			sums.run(dst, left, right)
			return
		}
		d, l, r := operands[T](dst, left, right)
		for i := range d {
			d[i] = l[i] + r[i]
		}
	}
	row[Min] = func(dst, left, right []byte) {
		if worthVectors[T](dst) {
			minima.run(dst, left, right)
			return
		}
		d, l, r := operands[T](dst, left, right)
		for i := range d {
			d[i] = min(l[i], r[i])
		}
	}
	row[Max] = func(dst, left, right []byte) {
		if worthVectors[T](dst) {
			maxima.run(dst, left, right)
			return
		}
		d, l, r := operands[T](dst, left, right)
		for i := range d {
			d[i] = max(l[i], r[i])
		}
	}
}

func worthVectors[T number](dst []byte) bool {
	return len(dst) >= vectorElements*int(unsafe.Sizeof(T(0)))
}

// run checks the lengths, which assembly does not, and applies f.
func (f routine) run(dst, left, right []byte) {
	left, right = left[:len(dst)], right[:len(dst)]
	if len(dst) > pieceBytes {
		f.runInPieces(dst, left, right)
		return
	}
	f(&dst[0], &left[0], &right[0], len(dst))
}

func (f routine) runInPieces(dst, left, right []byte) {
	for len(dst) > 0 {
		n := len(dst)
		if n >= pieceBytes+routineBytes { // what remains must fill a vector too
			n = pieceBytes
		}
		f.runPiece(dst[:n], left, right)
		dst, left, right = dst[n:], left[n:], right[n:]
	}
}

// runPiece is not inlined, because its prologue is where the scheduler gets in.
//
//go:noinline
func (f routine) runPiece(dst, left, right []byte) { f(&dst[0], &left[0], &right[0], len(dst)) }

func sumInt32(dst, left, right *byte, n int)
func sumInt64(dst, left, right *byte, n int)
func sumFloat32(dst, left, right *byte, n int)
func sumFloat64(dst, left, right *byte, n int)
func minInt32(dst, left, right *byte, n int)
func minInt64(dst, left, right *byte, n int)
func minUint32(dst, left, right *byte, n int)
func minUint64(dst, left, right *byte, n int)
func minFloat32(dst, left, right *byte, n int)
func minFloat64(dst, left, right *byte, n int)
func maxInt32(dst, left, right *byte, n int)
func maxInt64(dst, left, right *byte, n int)
func maxUint32(dst, left, right *byte, n int)
func maxUint64(dst, left, right *byte, n int)
func maxFloat32(dst, left, right *byte, n int)
func maxFloat64(dst, left, right *byte, n int)
