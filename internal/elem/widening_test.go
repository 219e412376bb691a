package elem

import (
	"bytes"
	"math"
	"math/rand/v2"
	"testing"
)

func TestWideningsConvertAsSingleValuesDo(t *testing.T) {
	eachHalfFormat(t, func(t *testing.T, f halfFormat) {
		halves, floats := everyHalf(), f.roundingCases()
		for _, w := range []*Widening{wideningFor(Sum, f.class), portableWidenings()[f.class]} {
			wide, narrow := make([]uint32, len(halves)), make([]uint16, len(floats))
			w.Widen(AsBytes(wide), AsBytes(halves))
			for i, h := range halves {
				if want := math.Float32bits(f.from(h)); wide[i] != want {
					t.Fatalf("%#04x widens to %#08x, want %#08x", h, wide[i], want)
				}
			}
			w.Narrow(AsBytes(narrow), AsBytes(floats))
			for i, x := range floats {
				if want := f.to(x); narrow[i] != want {
					t.Fatalf("%x narrows to %#04x, want %#04x", x, narrow[i], want)
				}
			}
		}
	})
}

func TestWideningsMatchThePortableOnesAtEveryLengthAndAddress(t *testing.T) {
	eachHalfFormat(t, func(t *testing.T, f halfFormat) {
		best, plain, random := wideningFor(Sum, f.class), portableWidenings()[f.class], rand.New(rand.NewPCG(3, 0))
		for n := range 70 {
			for at := range 32 {
				check := func(name string, convert, reference func(dst, src []byte), from Class) {
					src := append(make([]byte, 31-at), randomElements(random, from, n)...)[31-at:]
					got := bytes.Repeat([]byte{0xa5}, at+4*n+64)
					want := bytes.Clone(got)
					convert(got[at:], src)
					reference(want[at:], src)
					if !bytes.Equal(got, want) {
						t.Fatalf("%s of %d elements to offset %d differs, in or around dst", name, n, at)
					}
				}
				check("Widen", best.Widen, plain.Widen, f.class)
				check("Narrow", best.Narrow, plain.Narrow, classFloat32)
			}
		}
	})
}

// BenchmarkWidening counts the bytes of the halves.
func BenchmarkWidening(b *testing.B) {
	halves, floats := bytes.Repeat([]byte{0x3f}, 8<<10), bytes.Repeat([]byte{0x3f}, 16<<10)
	run := func(name string, convert func(dst, src []byte), dst, src []byte) {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(halves)))
			for b.Loop() {
				convert(dst, src)
			}
		})
	}
	for _, f := range halfFormats {
		best, plain := wideningFor(Sum, f.class), portableWidenings()[f.class]
		run(f.name+"/Widen/portable", plain.Widen, floats, halves)
		run(f.name+"/Widen/chosen", best.Widen, floats, halves)
		run(f.name+"/Narrow/portable", plain.Narrow, halves, floats)
		run(f.name+"/Narrow/chosen", best.Narrow, halves, floats)
	}
}
