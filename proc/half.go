package proc

import (
	"strconv"

	"github.com/weft/weft/internal/elem"
)

// Package elem knows these two types by their names, since it cannot import them.

// Float16 holds the bits of an IEEE 754 binary16 number, which has 11 bits of
// precision and reaches 65504.
//
// [Sum], [Prod], [Min], [Max], [MinLoc] and [MaxLoc] treat it as a float, and in
// messages it is a type apart from uint16. Go's own operators and conversions see
// only the bits, so compute through [Float16.Float32] and [NewFloat16]. A type
// defined from it, unlike an alias, is a plain uint16.
type Float16 uint16

// NewFloat16 returns the Float16 nearest to f, or the even one of two that are as
// near. What overflows becomes an infinity. A NaN stays a NaN, without its sign and
// payload.
func NewFloat16(f float32) Float16 { return Float16(elem.ToFloat16(f)) }

// Float32 returns the value of h, exactly.
func (h Float16) Float32() float32 { return elem.FromFloat16(uint16(h)) }

// String formats h as package fmt does h.Float32().
func (h Float16) String() string { return formatFloat32(h.Float32()) }

// BFloat16 holds the upper half of the bits of a float32, so it has the range of a
// float32 and 8 bits of precision. In all else it is like [Float16].
type BFloat16 uint16

// NewBFloat16 returns the BFloat16 nearest to f, by the rules of [NewFloat16].
func NewBFloat16(f float32) BFloat16 { return BFloat16(elem.ToBFloat16(f)) }

// Float32 returns the value of h, exactly.
func (h BFloat16) Float32() float32 { return elem.FromBFloat16(uint16(h)) }

// String formats h as package fmt does h.Float32().
func (h BFloat16) String() string { return formatFloat32(h.Float32()) }

func formatFloat32(f float32) string { return strconv.FormatFloat(float64(f), 'g', -1, 32) }
