package elem

// Kernel sets dst[i] = left[i] op right[i] over dst, which holds whole elements.
// The other two must be at least as long. Either may be the same memory as dst,
// but must not overlap it otherwise. None of the three need be aligned.
type Kernel func(dst, left, right []byte)

// KernelFor returns the kernel of op on elements of a class, or nil if the two
// do not fit. Both may come unchecked from a peer.
func KernelFor(op Op, class Class) Kernel {
	if op > NoOp || class >= classes {
		return nil
	}
	return kernels[class][op]
}

type kernelTable [classes][NoOp + 1]Kernel

// kernels holds the best kernels for this processor, and never changes.
var kernels = bestKernels()

func bestKernels() kernelTable {
	table := portableKernels()
	table.vectorise()
	if !misalignedAccessWorks {
		table.realign()
	}
	return table
}

func portableKernels() (table kernelTable) {
	addOrdered[int8](&table, classInt8)
	addOrdered[int16](&table, classInt16)
	addOrdered[int32](&table, classInt32)
	addOrdered[int64](&table, classInt64)
	addOrdered[uint8](&table, classUint8)
	addOrdered[uint16](&table, classUint16)
	addOrdered[uint32](&table, classUint32)
	addOrdered[uint64](&table, classUint64)
	addOrdered[float32](&table, classFloat32)
	addOrdered[float64](&table, classFloat64)
	addHalf(&table, classFloat16, float16Inf, float16NaN, FromFloat16)
	addHalf(&table, classBFloat16, bfloat16Inf, bfloat16NaN, FromBFloat16)
	table[classFloat16][Sum], table[classFloat16][Prod] = sumOfFloat16, prodOfFloat16
	table[classBFloat16][Sum], table[classBFloat16][Prod] = sumOfBFloat16, prodOfBFloat16
	table[classComplex64][Sum], table[classComplex64][Prod] = sum[complex64], prod[complex64]
	table[classComplex128][Sum], table[classComplex128][Prod] = sum[complex128], prodComplex128
	for class := range classes {
		row := &table[class]
		if class.Exact() {
			row[And], row[Or], row[Xor] = and, or, xor
		}
		if class.Size() > 0 {
			row[Replace], row[NoOp] = takeRight, takeLeft
		}
	}
	return table
}

func addOrdered[T number](table *kernelTable, class Class) {
	row := &table[class]
	row[Sum], row[Prod], row[Min], row[Max] = sum[T], prod[T], minimum[T], maximum[T]
	row = &table[classLoc+class]
	row[MinLoc], row[MaxLoc] = minLoc[T], maxLoc[T]
}
