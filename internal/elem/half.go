package elem

import "math"

// The bits of floats. Above an infinity's, less the sign, come those of the NaNs.
const (
	halfSign = 0x8000

	float16Inf, float16NaN   = 0x7c00, 0x7e00
	bfloat16Inf, bfloat16NaN = 0x7f80, 0x7fc0
	float32Inf, float32NaN   = 0x7f80_0000, 0x7fc0_0000

	// rebias is the difference between the exponent fields of a float32 and an equal binary16.
	rebias = (127 - 15) << 23
)

// FromFloat16 returns the value of a binary16. A NaN keeps its payload and comes out
// quiet, as it does from the processors' own conversions.
func FromFloat16(h uint16) float32 {
	bits := uint32(h &^ halfSign)
	switch {
	case bits < 1<<10: // zero or subnormal
		bits = math.Float32bits(float32(bits) * 0x1p-24)
	case bits < float16Inf:
		bits = bits<<13 + rebias
	case bits == float16Inf:
		bits = float32Inf
	default:
		bits = bits<<13 | float32NaN
	}
	return math.Float32frombits(uint32(h&halfSign)<<16 | bits)
}

// ToFloat16 rounds f to the nearest binary16, and a tie to the even one. Every NaN
// gives the same bits, because processors differ in which NaN their arithmetic makes.
func ToFloat16(f float32) uint16 {
	sign, bits := uint16(math.Float32bits(f)>>16)&halfSign, math.Float32bits(f)&^(1<<31)
	switch {
	case bits < rebias+1<<23:
		// The float32s above 0.5 lie as far apart as the subnormals do, so the addition rounds.
		return sign | uint16(math.Float32bits(math.Float32frombits(bits)+0.5))
	case bits < rebias+float16Inf<<13:
		return sign | roundOff(bits-rebias, 13)
	case bits <= float32Inf:
		return sign | float16Inf
	}
	return float16NaN
}

// FromBFloat16 returns the value of a bfloat16.
func FromBFloat16(h uint16) float32 { return math.Float32frombits(uint32(h) << 16) }

// ToBFloat16 is ToFloat16 for a bfloat16.
func ToBFloat16(f float32) uint16 {
	if f != f {
		return bfloat16NaN
	}
	return roundOff(math.Float32bits(f), 16)
}

// roundOff drops the n low bits of a float, rounding to nearest even. A carry out of
// the fraction raises the exponent, and so makes an infinity of what overflows.
func roundOff(bits uint32, n uint) uint16 {
	return uint16((bits + 1<<(n-1) - 1 + bits>>n&1) >> n)
}
