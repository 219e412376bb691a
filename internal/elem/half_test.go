package elem

import (
	"math"
	"math/rand/v2"
	"sort"
	"testing"
)

// A halfFormat is a half-precision type, with a reference for it that uses only float64 arithmetic.
type halfFormat struct {
	name     string
	class    Class
	fraction int // bits
	inf, nan uint16
	from     func(uint16) float32
	to       func(float32) uint16
}

var halfFormats = []halfFormat{
	{"Float16", classFloat16, 10, 0x7c00, 0x7e00, FromFloat16, ToFloat16},
	{"BFloat16", classBFloat16, 7, 0x7f80, 0x7fc0, FromBFloat16, ToBFloat16},
}

func eachHalfFormat(t *testing.T, fn func(t *testing.T, f halfFormat)) {
	for _, f := range halfFormats {
		t.Run(f.name, func(t *testing.T) { fn(t, f) })
	}
}

// magnitude takes the bits of infinity for the next power of two, as rounding does.
func (f halfFormat) magnitude(h uint16) float64 {
	exponent, significand, bias := int(h>>f.fraction), int(h)%(1<<f.fraction), 1<<(14-f.fraction)-1
	if exponent > 0 {
		significand += 1 << f.fraction
	}
	return math.Ldexp(float64(significand), max(exponent, 1)-bias-f.fraction)
}

func (f halfFormat) value(h uint16) float64 {
	switch {
	case h >= 0x8000:
		return -f.value(h - 0x8000)
	case h > f.inf:
		return math.NaN()
	case h == f.inf:
		return math.Inf(1)
	}
	return f.magnitude(h)
}

func (f halfFormat) nearest(x float64) uint16 {
	switch {
	case math.IsNaN(x):
		return f.nan
	case math.Signbit(x):
		return 0x8000 + f.nearest(-x)
	}
	below := uint16(sort.Search(int(f.inf), func(h int) bool { return f.magnitude(uint16(h+1)) > x }))
	middle := (f.magnitude(below) + f.magnitude(below+1)) / 2
	if below == f.inf || x < middle || x == middle && below%2 == 0 {
		return below
	}
	return below + 1
}

// awkward returns the values at which the format's ranges meet, of both signs.
func (f halfFormat) awkward() (values []uint16) {
	one, normal := f.nearest(1), uint16(1)<<f.fraction
	for _, h := range []uint16{0, 1, 3, normal - 1, normal, one - normal, one, one + 1, f.inf - 1, f.inf, f.inf + 1, f.nan, 0x7fff} {
		values = append(values, h, h+0x8000)
	}
	return values
}

// roundingCases returns every value, every tie and the float32s on either side of it,
// the extremes of float32, and random bits.
func (f halfFormat) roundingCases() (cases []float32) {
	for h := range f.inf {
		tie := float32((f.magnitude(h) + f.magnitude(h+1)) / 2)
		for _, x := range []float32{float32(f.magnitude(h)), math.Nextafter32(tie, 0), tie, math.Nextafter32(tie, math.MaxFloat32)} {
			cases = append(cases, x, -x)
		}
	}
	for _, bits := range []uint32{0x4780_0000, 0x7f80_0001, 0xff80_0001, 0x7fff_ffff, 0xffff_ffff} {
		cases = append(cases, math.Float32frombits(bits))
	}
	cases = append(cases, awkward32...)
	random := rand.New(rand.NewPCG(1, 0))
	for range 1 << 15 {
		cases = append(cases, math.Float32frombits(random.Uint32()))
	}
	return cases
}

func everyHalf() []uint16 {
	all := make([]uint16, 1<<16)
	for i := range all {
		all[i] = uint16(i)
	}
	return all
}

func TestEveryHalfConvertsExactly(t *testing.T) {
	eachHalfFormat(t, func(t *testing.T, f halfFormat) {
		for _, h := range everyHalf() {
			got, want := float64(f.from(h)), f.value(h)
			if math.IsNaN(got) != math.IsNaN(want) || !math.IsNaN(want) && math.Float64bits(got) != math.Float64bits(want) {
				t.Fatalf("%#04x is %g, want %g", h, got, want)
			}
		}
	})
}

func TestFloatsRoundToTheNearestEvenHalf(t *testing.T) {
	eachHalfFormat(t, func(t *testing.T, f halfFormat) {
		for _, x := range f.roundingCases() {
			if got, want := f.to(x), f.nearest(float64(x)); got != want {
				t.Fatalf("%x rounds to %#04x, want %#04x", x, got, want)
			}
		}
	})
}
