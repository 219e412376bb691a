package elem

// The kernels of the half-precision floats compute in float32 and round the result. A
// float32 has more than twice their precision, so that gives what rounding the exact
// result would. Sum, Prod, Min and Max make only one NaN, the same on every processor.

func sumOfFloat16(dst, left, right []byte) {
	d, l, r := operands[uint16](dst, left, right)
	for i := range d {
		d[i] = ToFloat16(FromFloat16(l[i]) + FromFloat16(r[i]))
	}
}

func prodOfFloat16(dst, left, right []byte) {
	d, l, r := operands[uint16](dst, left, right)
	for i := range d {
		d[i] = ToFloat16(FromFloat16(l[i]) * FromFloat16(r[i]))
	}
}

func sumOfBFloat16(dst, left, right []byte) {
	d, l, r := operands[uint16](dst, left, right)
	for i := range d {
		d[i] = ToBFloat16(FromBFloat16(l[i]) + FromBFloat16(r[i]))
	}
}

func prodOfBFloat16(dst, left, right []byte) {
	d, l, r := operands[uint16](dst, left, right)
	for i := range d {
		d[i] = ToBFloat16(FromBFloat16(l[i]) * FromBFloat16(r[i]))
	}
}

// addHalf installs the kernels that only compare, which one loop serves for both formats.
func addHalf(table *kernelTable, class Class, inf, nan uint16, value func(uint16) float32) {
	row := &table[class]
	row[Min], row[Max] = halfExtreme(inf, nan, 0), halfExtreme(inf, nan, halfSign)
	row = &table[classLoc+class]
	row[MinLoc], row[MaxLoc] = halfLoc(value, 1), halfLoc(value, -1)
}

// halfExtreme returns the kernel of Min, or if flip is the sign bit that of Max, which
// is Min of the negated numbers. It is not inlined, because the compiler would then
// inline nothing into the copies of its closure.
//
//go:noinline
func halfExtreme(inf, nan, flip uint16) Kernel {
	return func(dst, left, right []byte) {
		d, l, r := operands[uint16](dst, left, right)
		for i := range d {
			best := inOrder(min(inOrder(int16(l[i]^flip)), inOrder(int16(r[i]^flip))))
			if max(l[i]&^halfSign, r[i]&^halfSign) > inf {
				d[i] = nan
			} else {
				d[i] = uint16(best) ^ flip
			}
		}
	}
}

// inOrder maps the bits of halves to integers that compare as the numbers do, with -0
// below +0. It is its own inverse.
func inOrder(bits int16) int16 { return bits ^ bits>>15&0x7fff }

// halfLoc returns the kernel of MinLoc, or if sign is -1 that of MaxLoc.
func halfLoc(value func(uint16) float32, sign float32) Kernel {
	return func(dst, left, right []byte) {
		d, l, r := operands[loc[uint16]](dst, left, right)
		for i := range d {
			a, b := sign*value(l[i].Value), sign*value(r[i].Value)
			aWins, bWins := a < b || a != a, b < a || b != b
			if aWins == bWins {
				bWins = r[i].Index < l[i].Index
			}
			if bWins {
				d[i] = r[i]
			} else {
				d[i] = l[i]
			}
		}
	}
}
