//go:build (amd64 || arm64) && !purego && !race

package elem

func addHalfVector(table *kernelTable, class Class, sums, products, minima, maxima routine) {
	row := &table[class]
	row[Sum], row[Prod] = sums.orElse(row[Sum]), products.orElse(row[Prod])
	row[Min], row[Max] = minima.orElse(row[Min]), maxima.orElse(row[Max])
}

// orElse returns a kernel that leaves to short what does not fill a vector.
func (f routine) orElse(short Kernel) Kernel {
	return func(dst, left, right []byte) {
		if len(dst) < routineBytes {
			short(dst, left, right)
			return
		}
		f.run(dst, left, right)
	}
}

// A conversion widens or narrows n elements in assembly, where n is a positive
// multiple of vectorHalves.
type conversion func(dst, src *byte, n int)

const vectorHalves = routineBytes / 2

// vectorise installs the conversions, if the processor can run them.
func (table *wideningTable) vectorise() {
	if !hasVectors() {
		return
	}
	if hasFloat16Vectors() {
		table[classFloat16].use(widenFloat16, narrowFloat16)
	}
	table[classBFloat16].use(widenBFloat16, narrowBFloat16)
}

func (w *Widening) use(widen, narrow conversion) {
	w.Widen, w.Narrow = widen.then(w.Widen, 4, 2), narrow.then(w.Narrow, 2, 4)
}

// then returns a function that converts whole vectors by f and the rest by tail,
// between elements of the given sizes.
func (f conversion) then(tail func(dst, src []byte), dstSize, srcSize int) func(dst, src []byte) {
	return func(dst, src []byte) {
		for len(src) >= vectorHalves*srcSize {
			n := min(len(src), pieceBytes) / srcSize &^ (vectorHalves - 1)
			f.runPiece(dst[:n*dstSize], src, n)
			dst, src = dst[n*dstSize:], src[n*srcSize:]
		}
		tail(dst, src)
	}
}

// runPiece is not inlined, because its prologue is where the scheduler gets in.
//
//go:noinline
func (f conversion) runPiece(dst, src []byte, n int) { f(&dst[0], &src[0], n) }

func sumFloat16(dst, left, right *byte, n int)
func prodFloat16(dst, left, right *byte, n int)
func minFloat16(dst, left, right *byte, n int)
func maxFloat16(dst, left, right *byte, n int)
func widenFloat16(dst, src *byte, n int)
func narrowFloat16(dst, src *byte, n int)

func sumBFloat16(dst, left, right *byte, n int)
func prodBFloat16(dst, left, right *byte, n int)
func minBFloat16(dst, left, right *byte, n int)
func maxBFloat16(dst, left, right *byte, n int)
func widenBFloat16(dst, src *byte, n int)
func narrowBFloat16(dst, src *byte, n int)
