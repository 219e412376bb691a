package elem

import (
	"encoding/binary"
	"math"
)

// Widening lets a collective add half-precision floats as float32s, and round only once.
//
// Widen and Narrow convert all of src, for which dst must have room. The two must not
// overlap, and neither need be aligned. Both give the same bits on every processor.
type Widening struct {
	Widen  func(dst, src []byte) // from halves to float32s
	Narrow func(dst, src []byte) // back, rounding to nearest even; all NaNs come out alike
	Sum    Reducer               // of float32
}

type wideningTable [classes]*Widening

// widenings holds the best conversions for this processor, and never changes.
var widenings = bestWidenings()

func wideningFor(op Op, class Class) *Widening {
	if op != Sum {
		return nil
	}
	return widenings[class]
}

func bestWidenings() wideningTable {
	table := portableWidenings()
	table.vectorise()
	return table
}

func portableWidenings() wideningTable {
	sum := Reducer{Op: Sum, Commutes: true, Size: classFloat32.Size(), Kernel: KernelFor(Sum, classFloat32)}
	return wideningTable{
		classFloat16:  {Widen: widenEachFloat16, Narrow: narrowEachFloat16, Sum: sum},
		classBFloat16: {Widen: widenEachBFloat16, Narrow: narrowEachBFloat16, Sum: sum},
	}
}

func widenEachFloat16(dst, src []byte) {
	for ; len(src) >= 2; dst, src = dst[4:], src[2:] {
		binary.NativeEndian.PutUint32(dst, math.Float32bits(FromFloat16(binary.NativeEndian.Uint16(src))))
	}
}

func narrowEachFloat16(dst, src []byte) {
	for ; len(src) >= 4; dst, src = dst[2:], src[4:] {
		binary.NativeEndian.PutUint16(dst, ToFloat16(math.Float32frombits(binary.NativeEndian.Uint32(src))))
	}
}

func widenEachBFloat16(dst, src []byte) {
	for ; len(src) >= 2; dst, src = dst[4:], src[2:] {
		binary.NativeEndian.PutUint32(dst, math.Float32bits(FromBFloat16(binary.NativeEndian.Uint16(src))))
	}
}

func narrowEachBFloat16(dst, src []byte) {
	for ; len(src) >= 4; dst, src = dst[2:], src[4:] {
		binary.NativeEndian.PutUint16(dst, ToBFloat16(math.Float32frombits(binary.NativeEndian.Uint32(src))))
	}
}
