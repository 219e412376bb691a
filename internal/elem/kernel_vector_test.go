//go:build (amd64 || arm64) && !purego && !race

package elem

import (
	"reflect"
	"testing"
)

func eachVectorKernel(fn func(op Op, class Class, kernel Kernel)) {
	for _, class := range []Class{classInt32, classInt64, classUint32, classUint64, classFloat32, classFloat64} {
		for _, op := range []Op{Sum, Min, Max} {
			fn(op, class, KernelFor(op, class))
		}
	}
	for _, op := range []Op{Sum, Prod, Min, Max} {
		fn(op, classBFloat16, KernelFor(op, classBFloat16))
		if hasFloat16Vectors() {
			fn(op, classFloat16, KernelFor(op, classFloat16))
		}
	}
}

// Without this test, the others might be comparing the portable kernels with themselves.
func TestAssemblyIsChosenWhereTheProcessorHasIt(t *testing.T) {
	eachVectorKernel(func(op Op, class Class, kernel Kernel) {
		chosen := reflect.ValueOf(kernel).Pointer() != reflect.ValueOf(portable[class][op]).Pointer()
		if chosen != hasVectors() {
			t.Errorf("%v on class %d uses assembly: %v", op, class, chosen)
		}
	})
}

func TestAssemblyConvertsWhereTheProcessorHasIt(t *testing.T) {
	for class, want := range map[Class]bool{classFloat16: hasVectors() && hasFloat16Vectors(), classBFloat16: hasVectors()} {
		best, plain := wideningFor(Sum, class), portableWidenings()[class]
		widens := reflect.ValueOf(best.Widen).Pointer() != reflect.ValueOf(plain.Widen).Pointer()
		narrows := reflect.ValueOf(best.Narrow).Pointer() != reflect.ValueOf(plain.Narrow).Pointer()
		if widens != want || narrows != want {
			t.Errorf("class %d uses assembly to widen: %v, and to narrow: %v", class, widens, narrows)
		}
	}
}

func TestLongInputsAreRightAcrossPieces(t *testing.T) {
	eachVectorKernel(func(op Op, class Class, kernel Kernel) {
		for _, size := range []int{pieceBytes, pieceBytes + 8, pieceBytes + routineBytes, 2*pieceBytes + 24} {
			trial{op: op, class: class, n: size / class.Size(), offsets: [3]int{1, 0, 3}, intoLeft: true}.run(t, kernel)
		}
	})
}

func TestRoutinesGetBoundedPiecesThatFillAVector(t *testing.T) {
	b := make([]byte, 3*pieceBytes+2*routineBytes)
	for size := 3*pieceBytes - routineBytes; size <= len(b); size += 4 {
		seen := 0
		routine(func(dst, _, _ *byte, n int) {
			if dst != &b[seen] || n < routineBytes || n >= pieceBytes+routineBytes {
				t.Fatalf("after %d bytes of %d came a piece of %d", seen, size, n)
			}
			seen += n
		}).run(b[:size], b, b)
		if seen != size {
			t.Fatalf("the pieces cover %d bytes of %d", seen, size)
		}
	}
}
