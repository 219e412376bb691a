package elem

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

// apply runs the chosen kernel on copies of two slices.
func apply[T any](op Op, left, right []T) []T {
	dst := make([]T, len(left))
	KernelFor(op, Of[T]().Class)(AsBytes(dst), AsBytes(left), AsBytes(right))
	return dst
}

// checkPairs compares a kernel with fn on every pair of values, all at once and
// one at a time. Printed values tell -0 from +0, and make all NaNs alike.
func checkPairs[T any](t *testing.T, op Op, values []T, fn func(a, b T) T) {
	t.Helper()
	var left, right []T
	for _, a := range values {
		for _, b := range values {
			left, right = append(left, a), append(right, b)
		}
	}
	for i, together := range apply(op, left, right) {
		alone, want := apply(op, left[i:i+1], right[i:i+1])[0], fn(left[i], right[i])
		if fmt.Sprint(together, alone) != fmt.Sprint(want, want) {
			t.Errorf("%v of %T %v and %v is %v among others and %v alone, want %v", op, want, left[i], right[i], together, alone, want)
		}
	}
}

func checkOrdered[T number](t *testing.T, values []T) {
	checkPairs(t, Sum, values, func(a, b T) T { return a + b })
	checkPairs(t, Prod, values, func(a, b T) T { return a * b })
	checkPairs(t, Min, values, func(a, b T) T { return min(a, b) })
	checkPairs(t, Max, values, func(a, b T) T { return max(a, b) })
	checkPairs(t, Replace, values, func(_, b T) T { return b })
	checkPairs(t, NoOp, values, func(a, _ T) T { return a })

	var locs []loc[T]
	for i, v := range values {
		locs = append(locs, loc[T]{v, int64(i) - 3}, loc[T]{v, 1<<40 - int64(i)})
	}
	for op, best := range map[Op]func(a, b T) T{
		MinLoc: func(a, b T) T { return min(a, b) },
		MaxLoc: func(a, b T) T { return max(a, b) },
	} {
		checkPairs(t, op, locs, func(a, b loc[T]) loc[T] {
			if b.Index < a.Index {
				a, b = b, a
			}
			if a.Value == best(a.Value, b.Value) || math.IsNaN(float64(a.Value)) {
				return a
			}
			return b
		})
	}
}

func checkInteger[T integer](t *testing.T) {
	top := T(1) << (8*Of[T]().Size - 1)
	values := []T{0, 1, 2, 101, top - 1, top, top + 1, ^T(1), ^T(0)}
	checkOrdered(t, values)
	checkPairs(t, And, values, func(a, b T) T { return a & b })
	checkPairs(t, Or, values, func(a, b T) T { return a | b })
	checkPairs(t, Xor, values, func(a, b T) T { return a ^ b })
}

func awkwardFloats[T float32 | float64](smallest, largest T) []T {
	nan, inf := math.NaN(), math.Inf(1)
	return []T{0, T(math.Copysign(0, -1)), 1, -1.5, smallest, -smallest, largest, -largest, T(inf), T(-inf), T(nan), T(math.Copysign(nan, -1))}
}

var (
	awkward32 = awkwardFloats[float32](math.SmallestNonzeroFloat32, math.MaxFloat32)
	awkward64 = awkwardFloats(math.SmallestNonzeroFloat64, math.MaxFloat64)
)

func TestKernelsComputeWhatGoDoes(t *testing.T) {
	for _, check := range []func(*testing.T){
		checkInteger[int], checkInteger[int8], checkInteger[int16], checkInteger[int32], checkInteger[int64], checkInteger[uintptr],
		checkInteger[uint], checkInteger[uint8], checkInteger[uint16], checkInteger[uint32], checkInteger[uint64],
	} {
		check(t)
	}
	checkOrdered(t, awkward32)
	checkOrdered(t, awkward64)

	bools := []bool{false, true, true}
	checkPairs(t, And, bools, func(a, b bool) bool { return a && b })
	checkPairs(t, Or, bools, func(a, b bool) bool { return a || b })
	checkPairs(t, Xor, bools, func(a, b bool) bool { return a != b })

	narrow, wide := []complex64{1, 1i, 2 - 3i, -0.5 + 7i}, []complex128{1, 1i, 2 - 3i, -0.5 + 7i}
	checkPairs(t, Sum, narrow, func(a, b complex64) complex64 { return a + b })
	checkPairs(t, Prod, narrow, func(a, b complex64) complex64 { return a * b })
	checkPairs(t, Sum, wide, func(a, b complex128) complex128 { return a + b })
	checkPairs(t, Prod, wide, func(a, b complex128) complex128 { return a * b })
}

func TestComplexProductsRoundAlikeOnEveryProcessor(t *testing.T) {
	z := []complex128{0.1 + 0.1i}
	if got := real(apply(Prod, z, z)[0]); got != 0 {
		t.Fatalf("the real part is %g, so a multiplication was fused with the subtraction", got)
	}
}

func TestOnlyTheDocumentedPairsHaveKernels(t *testing.T) {
	want := map[Class][]Op{
		classBool:      {And, Or, Xor, Replace, NoOp},
		classComplex64: {Sum, Prod, Replace, NoOp}, classComplex128: {Sum, Prod, Replace, NoOp},
	}
	for class := classInt8; class <= classFloat64; class++ {
		want[class] = []Op{Sum, Prod, Min, Max, And, Or, Xor, Replace, NoOp}
		want[classLoc+class] = []Op{MinLoc, MaxLoc, Replace, NoOp}
	}
	want[classFloat32] = []Op{Sum, Prod, Min, Max, Replace, NoOp}
	for _, class := range []Class{classFloat16, classBFloat16, classFloat64} {
		want[class], want[classLoc+class] = want[classFloat32], want[classLoc+classFloat32]
	}
	for class := range 256 {
		for op := range 256 {
			if got := KernelFor(Op(op), Class(class)) != nil; got != slices.Contains(want[Class(class)], Op(op)) {
				t.Errorf("%v on class %d has a kernel: %v", Op(op), class, got)
			}
		}
	}
}

// randomElements returns n elements of random bits, many of them awkward.
func randomElements(random *rand.Rand, class Class, n int) []byte {
	b := make([]byte, n*class.Size())
	for i := range b {
		b[i] = byte(random.Uint32())
	}
	awkward, width := AsBytes(awkward64), 8 // these are also extreme integers
	if class.Size() == 4 || class == classComplex64 {
		awkward, width = AsBytes(awkward32), 4
	}
	if i := slices.IndexFunc(halfFormats, func(f halfFormat) bool { return f.class == class }); i >= 0 {
		awkward, width = AsBytes(halfFormats[i].awkward()), 2
	}
	for at := 0; at+width <= len(b); at += width {
		if random.IntN(2) == 0 {
			copy(b[at:at+width], awkward[width*random.IntN(len(awkward)/width):])
		}
	}
	return b
}

// canonical returns a copy of b without the bits that Go leaves open: which NaN
// comes out, and what a Loc's padding holds.
func canonical(class Class, b []byte) []byte {
	b = append(AsBytes(make([]uint64, len(b)/8+1))[:0], b...)
	switch {
	case class == classFloat32 || class == classComplex64:
		unifyNaNs(As[float32](b))
	case class == classFloat64 || class == classComplex128:
		unifyNaNs(As[float64](b))
	case class > classLoc:
		for element := range slices.Chunk(b, class.Size()) {
			clear(element[(class - classLoc).Size() : len(element)-8])
		}
	}
	return b
}

func unifyNaNs[T float32 | float64](s []T) {
	for i, v := range s {
		if math.IsNaN(float64(v)) {
			s[i] = T(math.NaN())
		}
	}
}

// A trial is one call of a kernel.
type trial struct {
	op                  Op
	class               Class
	n                   int
	offsets             [3]int // of dst, left and right from aligned addresses
	intoLeft, intoRight bool
	seed                uint64
}

var portable = portableKernels()

// run compares kernel with the portable one, and checks that it writes only to dst.
func (c trial) run(t rapid.TB, kernel Kernel) {
	random := rand.New(rand.NewPCG(c.seed, 0))
	size := c.n * c.class.Size()
	var rooms, before, args [3][]byte
	for i, offset := range c.offsets {
		rooms[i] = bytes.Repeat([]byte{0xa5}, offset+size+160)
		args[i] = rooms[i][offset : offset+size]
		copy(args[i], randomElements(random, c.class, c.n))
		before[i] = slices.Clone(rooms[i])
	}
	if c.intoLeft {
		args[1] = args[0]
	}
	if c.intoRight {
		args[2] = args[0]
	}
	want := make([]byte, size)
	portable[c.class][c.op](want, slices.Clone(args[1]), slices.Clone(args[2]))

	kernel(args[0], args[1], args[2])
	if !bytes.Equal(canonical(c.class, args[0]), canonical(c.class, want)) {
		t.Fatalf("%+v: the result differs from the portable kernel's", c)
	}
	copy(before[0][c.offsets[0]:], args[0])
	for i := range rooms {
		if !bytes.Equal(rooms[i], before[i]) {
			t.Fatalf("%+v: memory outside dst changed, in or around argument %d", c, i)
		}
	}
}

func eachKernel(fn func(op Op, class Class, kernel Kernel)) {
	for class := range classes {
		for op := range NoOp + 1 {
			if kernel := KernelFor(op, class); kernel != nil {
				fn(op, class, kernel)
			}
		}
	}
}

func TestKernelsMatchThePortableOnesAtAnyAddress(t *testing.T) {
	staged := portableKernels()
	staged.realign()
	rapid.Check(t, func(t *rapid.T) {
		c := trial{
			n:         rapid.IntRange(0, 300).Draw(t, "elements"),
			offsets:   [3]int(rapid.SliceOfN(rapid.IntRange(0, 33), 3, 3).Draw(t, "offsets")),
			intoLeft:  rapid.Bool().Draw(t, "dst is left"),
			intoRight: rapid.Bool().Draw(t, "dst is right"),
			seed:      rapid.Uint64().Draw(t, "seed"),
		}
		eachKernel(func(op Op, class Class, kernel Kernel) {
			c.op, c.class = op, class
			c.run(t, kernel)
			c.run(t, staged[class][op])
		})
	})
}

func TestKernelsHandleEveryShortLengthInPlace(t *testing.T) {
	eachKernel(func(op Op, class Class, kernel Kernel) {
		for n := range 75 {
			trial{op: op, class: class, n: n, intoLeft: n%2 == 0, intoRight: n%2 == 1, seed: uint64(n)}.run(t, kernel)
		}
	})
}

func TestRealignedKernelsSeeOnlyAlignedWholeElements(t *testing.T) {
	for _, size := range []int{12, 16} {
		b, seen := make([]byte, 1+300*size), 0
		realigned(func(dst, left, right []byte) {
			seen += len(dst)
			if (Address(dst)|Address(left)|Address(right))%8 != 0 || len(dst)%size != 0 {
				t.Errorf("got %d bytes at %p, %p and %p", len(dst), dst, left, right)
			}
		})(b[1:], b[1:], b[1:])
		if seen != 300*size {
			t.Errorf("saw %d bytes of %d", seen, 300*size)
		}
	}
}

func BenchmarkKernel(b *testing.B) {
	for _, t := range []*Type{Of[float32](), Of[float64](), Of[int32](), Of[int64](), Of[uint64]()} {
		for _, op := range []Op{Sum, Min, Max} {
			for _, size := range []int{8, 32, 48, 96, 8 << 10, 512 << 10} {
				name := fmt.Sprintf("%s/%v/%d/", t.Name, op, size)
				b.Run(name+"portable", func(b *testing.B) { benchmarkKernel(b, portable[t.Class][op], size) })
				b.Run(name+"chosen", func(b *testing.B) { benchmarkKernel(b, KernelFor(op, t.Class), size) })
			}
		}
	}
}

func benchmarkKernel(b *testing.B, kernel Kernel, size int) {
	// Bytes of 0x3f make ordinary floats, and writing them gives each page its own memory.
	filled := func() []byte { return bytes.Repeat([]byte{0x3f}, size) }
	dst, left, right := filled(), filled(), filled()
	b.SetBytes(int64(size))
	for b.Loop() {
		kernel(dst, left, right)
	}
}
