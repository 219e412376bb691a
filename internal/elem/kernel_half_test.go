package elem

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

// pairs returns all pairs of awkward values, and every value with a random one and
// with one of like size, where sums have ties and cancel.
func (f halfFormat) pairs() (left, right []uint16) {
	awkward := f.awkward()
	for _, a := range awkward {
		left, right = append(left, slices.Repeat([]uint16{a}, len(awkward))...), append(right, awkward...)
	}
	random := rand.New(rand.NewPCG(2, 0))
	for _, h := range everyHalf() {
		near := h ^ uint16(random.Uint32())&(0x8000|4<<f.fraction-1)
		left, right = append(left, h, h), append(right, uint16(random.Uint32()), near)
	}
	return left, right
}

func TestHalfKernelsRoundTheExactResultAndMakeOneNaN(t *testing.T) {
	eachHalfFormat(t, func(t *testing.T, f halfFormat) {
		left, right := f.pairs()
		chosen, plain := make([]uint16, len(left)), make([]uint16, len(left))
		for op, fn := range map[Op]func(a, b float64) float64{
			Sum:  func(a, b float64) float64 { return a + b },
			Prod: func(a, b float64) float64 { return a * b },
			Min:  func(a, b float64) float64 { return min(a, b) },
			Max:  func(a, b float64) float64 { return max(a, b) },
		} {
			KernelFor(op, f.class)(AsBytes(chosen), AsBytes(left), AsBytes(right))
			portable[f.class][op](AsBytes(plain), AsBytes(left), AsBytes(right))
			for i := range left {
				if want := f.nearest(fn(f.value(left[i]), f.value(right[i]))); chosen[i] != want || plain[i] != want {
					t.Fatalf("%v of %#04x and %#04x is %#04x, and portably %#04x; want %#04x", op, left[i], right[i], chosen[i], plain[i], want)
				}
			}
		}
	})
}

func TestHalfKernelsMatchThePortableOnesAtEveryLengthAndAddress(t *testing.T) {
	eachHalfFormat(t, func(t *testing.T, f halfFormat) {
		for op := Sum; op <= Max; op++ {
			for n := range 150 {
				for at := range 32 {
					c := trial{op: op, class: f.class, n: n, offsets: [3]int{at, (at + n) % 32, 31 - at}, seed: uint64(32*n + at)}
					c.intoLeft, c.intoRight = (n+at)&1 != 0, (n+at)&2 != 0
					c.run(t, KernelFor(op, f.class))
				}
			}
		}
	})
}

func TestLocsOfHalvesCompareAsFloats(t *testing.T) {
	eachHalfFormat(t, func(t *testing.T, f halfFormat) {
		var locs []loc[uint16]
		for i, h := range f.awkward() {
			locs = append(locs, loc[uint16]{h, int64(i)}, loc[uint16]{h, int64(100 - i)})
		}
		widen := func(l loc[uint16]) []loc[float64] { return []loc[float64]{{f.value(l.Value), l.Index}} }
		for _, op := range []Op{MinLoc, MaxLoc} {
			for _, a := range locs {
				for _, b := range locs {
					got, want := []loc[uint16]{a}, a
					KernelFor(op, classLoc+f.class)(AsBytes(got), AsBytes(got), AsBytes([]loc[uint16]{b}))
					if apply(op, widen(a), widen(b))[0].Index == b.Index {
						want = b
					}
					if got[0] != want {
						t.Fatalf("%v of %x and %x is %x, want %x", op, a, b, got[0], want)
					}
				}
			}
		}
	})
}

func BenchmarkHalfKernel(b *testing.B) {
	for _, f := range halfFormats {
		for op := Sum; op <= Max; op++ {
			for _, size := range []int{2, 32, 8 << 10, 512 << 10} {
				name := fmt.Sprintf("%s/%v/%d/", f.name, op, size)
				b.Run(name+"portable", func(b *testing.B) { benchmarkKernel(b, portable[f.class][op], size) })
				b.Run(name+"chosen", func(b *testing.B) { benchmarkKernel(b, KernelFor(op, f.class), size) })
			}
		}
	}
}
