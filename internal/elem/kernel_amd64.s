//go:build !purego && !race

#include "textflag.h"

// The AVX2 routines; kernel_vector.go has their contract.
//
// Each operator sets a = a op b. It may overwrite b and t, and finds the sign
// bit of every element in Y8 if its routine put it there.

#define SUM_I32(a, b, t) VPADDD b, a, a
#define SUM_I64(a, b, t) VPADDQ b, a, a
#define SUM_F32(a, b, t) VADDPS b, a, a
#define SUM_F64(a, b, t) VADDPD b, a, a

#define MIN_I32(a, b, t) VPMINSD b, a, a
#define MAX_I32(a, b, t) VPMAXSD b, a, a
#define MIN_U32(a, b, t) VPMINUD b, a, a
#define MAX_U32(a, b, t) VPMAXUD b, a, a

// AVX2 has no minimum of 64-bit integers, so these compare and blend.
#define MIN_I64(a, b, t) VPCMPGTQ b, a, t; VBLENDVPD t, b, a, a
#define MAX_I64(a, b, t) VPCMPGTQ a, b, t; VBLENDVPD t, b, a, a

// The comparison is signed. Its result is wrong for unsigned numbers just when
// their top bits differ, and the blend reads only the top bit.
#define MIN_U64(a, b, t) VPCMPGTQ b, a, t; VPXOR a, t, t; VPXOR b, t, t; VBLENDVPD t, b, a, a
#define MAX_U64(a, b, t) VPCMPGTQ a, b, t; VPXOR a, t, t; VPXOR b, t, t; VBLENDVPD t, b, a, a

// VMINPS returns its second operand if either is a NaN or both are zero. Taking
// the minimum again with the first, and or-ing the two results, lets a NaN or a
// -0 through from either side. The compiler does the same for Go's min, and
// makes max from it by negation.
#define MIN_F32(a, b, t) VMINPS b, a, t; VMINPS a, t, a; VORPS t, a, a
#define MIN_F64(a, b, t) VMINPD b, a, t; VMINPD a, t, a; VORPD t, a, a
#define NEGATE(a)        VXORPS Y8, a, a
#define MAX_F32(a, b, t) NEGATE(a); NEGATE(b); MIN_F32(a, b, t); NEGATE(a)
#define MAX_F64(a, b, t) NEGATE(a); NEGATE(b); MIN_F64(a, b, t); NEGATE(a)

#define SIGNS_32 VPCMPEQD Y8, Y8, Y8; VPSLLD $31, Y8, Y8
#define SIGNS_64 VPCMPEQD Y8, Y8, Y8; VPSLLQ $63, Y8, Y8

// COMBINE leaves in a the result for the vector at offset index+at.
#define COMBINE(OP, at, index, a) \
	VMOVDQU at(SI)(index*1), a; \
	VMOVDQU at(DX)(index*1), Y4; \
	OP(a, Y4, Y5)

// In ROUTINE, AX is the offset reached, CX that of the last vector, and BX the
// last at which four vectors fit.
#define ROUTINE(OP) \
	MOVQ    dst+0(FP), DI; \
	MOVQ    left+8(FP), SI; \
	MOVQ    right+16(FP), DX; \
	MOVQ    n+24(FP), CX; \
	XORL    AX, AX; \
	LEAQ    -128(CX), BX; \
	SUBQ    $32, CX; \
	COMBINE(OP, 0, CX, Y7); \
	CMPQ    AX, BX; \
	JGT     rest; \
	PCALIGN $32; \
four: \
	COMBINE(OP, 0, AX, Y0); \
	COMBINE(OP, 32, AX, Y1); \
	COMBINE(OP, 64, AX, Y2); \
	COMBINE(OP, 96, AX, Y3); \
	VMOVDQU Y0, (DI)(AX*1); \
	VMOVDQU Y1, 32(DI)(AX*1); \
	VMOVDQU Y2, 64(DI)(AX*1); \
	VMOVDQU Y3, 96(DI)(AX*1); \
	ADDQ    $128, AX; \
	CMPQ    AX, BX; \
	JLE     four; \
	JMP     rest; \
one: \
	COMBINE(OP, 0, AX, Y0); \
	VMOVDQU Y0, (DI)(AX*1); \
	ADDQ    $32, AX; \
rest: \
	CMPQ    AX, CX; \
	JLT     one; \
	VMOVDQU Y7, (DI)(CX*1); \
	VZEROUPPER; \
	RET

// The half-precision routines widen a vector into two of float32s, lo and hi, use the
// operators above on those, and narrow the results. They may overwrite Y4 and Y5.

#define PROD_F32(a, b, t) VMULPS b, a, a

#define SPLAT(bits, x, y) MOVL $bits, AX; VMOVD AX, x; VPBROADCASTD x, y
#define CONSTANTS_F16     SPLAT(0x7fc00000, X12, Y12)
#define CONSTANTS_BF16    CONSTANTS_F16; SPLAT(0x7fff, X13, Y13); SPLAT(1, X14, Y14); VPXOR Y15, Y15, Y15

// ONE_NAN replaces every NaN with the one that narrows as in the portable kernels.
#define ONE_NAN(a) VCMPPS $3, a, a, Y5; VBLENDVPS Y5, Y12, a, a

#define WIDEN_F16(a, lo, hi) \
	VMOVDQA      a, Y5; \
	VCVTPH2PS    X5, lo; \
	VEXTRACTI128 $1, a, X5; \
	VCVTPH2PS    X5, hi

// Rounding mode 0 is to nearest even.
#define NARROW_F16(lo, hi, a) \
	ONE_NAN(lo); \
	ONE_NAN(hi); \
	VCVTPS2PH   $0, lo, X5; \
	VCVTPS2PH   $0, hi, X4; \
	VINSERTI128 $1, X4, Y5, a

// ROUND_BF16 is roundOff in half.go.
#define ROUND_BF16(a) \
	ONE_NAN(a); \
	VPSRLD $16, a, Y5; \
	VPAND  Y14, Y5, Y5; \
	VPADDD Y13, a, a; \
	VPADDD Y5, a, a; \
	VPSRLD $16, a, a

// Unpacking and packing stay within 128 bits, so each swaps the two middle quarters of
// the elements. In arithmetic the swaps cancel. A conversion has to undo its own.
#define UNPACK_BF16(a, lo, hi) VPUNPCKLWD a, Y15, lo; VPUNPCKHWD a, Y15, hi
#define PACK_BF16(lo, hi, a)   ROUND_BF16(lo); ROUND_BF16(hi); VPACKUSDW hi, lo, a
#define WIDEN_BF16(a, lo, hi)  VPERMQ $0xd8, a, a; UNPACK_BF16(a, lo, hi)
#define NARROW_BF16(lo, hi, a) PACK_BF16(lo, hi, a); VPERMQ $0xd8, a, a

#define IN_F32(WIDEN, OP, NARROW, a, b, t) \
	WIDEN(a, Y9, Y10); \
	WIDEN(b, Y11, Y6); \
	OP(Y9, Y11, t); \
	OP(Y10, Y6, t); \
	NARROW(Y9, Y10, a)

#define SUM_F16(a, b, t)   IN_F32(WIDEN_F16, SUM_F32, NARROW_F16, a, b, t)
#define PROD_F16(a, b, t)  IN_F32(WIDEN_F16, PROD_F32, NARROW_F16, a, b, t)
#define MIN_F16(a, b, t)   IN_F32(WIDEN_F16, MIN_F32, NARROW_F16, a, b, t)
#define MAX_F16(a, b, t)   IN_F32(WIDEN_F16, MAX_F32, NARROW_F16, a, b, t)
#define SUM_BF16(a, b, t)  IN_F32(UNPACK_BF16, SUM_F32, PACK_BF16, a, b, t)
#define PROD_BF16(a, b, t) IN_F32(UNPACK_BF16, PROD_F32, PACK_BF16, a, b, t)
#define MIN_BF16(a, b, t)  IN_F32(UNPACK_BF16, MIN_F32, PACK_BF16, a, b, t)
#define MAX_BF16(a, b, t)  IN_F32(UNPACK_BF16, MAX_F32, PACK_BF16, a, b, t)

#define WIDEN_ALL(WIDEN) \
	MOVQ    dst+0(FP), DI; \
	MOVQ    src+8(FP), SI; \
	MOVQ    n+16(FP), CX; \
	PCALIGN $32; \
next: \
	VMOVDQU (SI), Y0; \
	WIDEN(Y0, Y1, Y2); \
	VMOVDQU Y1, (DI); \
	VMOVDQU Y2, 32(DI); \
	ADDQ    $32, SI; \
	ADDQ    $64, DI; \
	SUBQ    $16, CX; \
	JGT     next; \
	VZEROUPPER; \
	RET

#define NARROW_ALL(NARROW) \
	MOVQ    dst+0(FP), DI; \
	MOVQ    src+8(FP), SI; \
	MOVQ    n+16(FP), CX; \
	PCALIGN $32; \
next: \
	VMOVDQU (SI), Y1; \
	VMOVDQU 32(SI), Y2; \
	NARROW(Y1, Y2, Y0); \
	VMOVDQU Y0, (DI); \
	ADDQ    $64, SI; \
	ADDQ    $32, DI; \
	SUBQ    $16, CX; \
	JGT     next; \
	VZEROUPPER; \
	RET

TEXT ·sumInt32(SB), NOSPLIT, $0-32
	ROUTINE(SUM_I32)

TEXT ·sumInt64(SB), NOSPLIT, $0-32
	ROUTINE(SUM_I64)

TEXT ·sumFloat32(SB), NOSPLIT, $0-32
	ROUTINE(SUM_F32)

TEXT ·sumFloat64(SB), NOSPLIT, $0-32
	ROUTINE(SUM_F64)

TEXT ·minInt32(SB), NOSPLIT, $0-32
	ROUTINE(MIN_I32)

TEXT ·minInt64(SB), NOSPLIT, $0-32
	ROUTINE(MIN_I64)

TEXT ·minUint32(SB), NOSPLIT, $0-32
	ROUTINE(MIN_U32)

TEXT ·minUint64(SB), NOSPLIT, $0-32
	ROUTINE(MIN_U64)

TEXT ·minFloat32(SB), NOSPLIT, $0-32
	ROUTINE(MIN_F32)

TEXT ·minFloat64(SB), NOSPLIT, $0-32
	ROUTINE(MIN_F64)

TEXT ·maxInt32(SB), NOSPLIT, $0-32
	ROUTINE(MAX_I32)

TEXT ·maxInt64(SB), NOSPLIT, $0-32
	ROUTINE(MAX_I64)

TEXT ·maxUint32(SB), NOSPLIT, $0-32
	ROUTINE(MAX_U32)

TEXT ·maxUint64(SB), NOSPLIT, $0-32
	ROUTINE(MAX_U64)

TEXT ·maxFloat32(SB), NOSPLIT, $0-32
	SIGNS_32
	ROUTINE(MAX_F32)

TEXT ·maxFloat64(SB), NOSPLIT, $0-32
	SIGNS_64
	ROUTINE(MAX_F64)

TEXT ·sumFloat16(SB), NOSPLIT, $0-32
	CONSTANTS_F16
	ROUTINE(SUM_F16)

TEXT ·prodFloat16(SB), NOSPLIT, $0-32
	CONSTANTS_F16
	ROUTINE(PROD_F16)

TEXT ·minFloat16(SB), NOSPLIT, $0-32
	CONSTANTS_F16
	ROUTINE(MIN_F16)

TEXT ·maxFloat16(SB), NOSPLIT, $0-32
	CONSTANTS_F16
	SIGNS_32
	ROUTINE(MAX_F16)

TEXT ·widenFloat16(SB), NOSPLIT, $0-24
	WIDEN_ALL(WIDEN_F16)

TEXT ·narrowFloat16(SB), NOSPLIT, $0-24
	CONSTANTS_F16
	NARROW_ALL(NARROW_F16)

TEXT ·sumBFloat16(SB), NOSPLIT, $0-32
	CONSTANTS_BF16
	ROUTINE(SUM_BF16)

TEXT ·prodBFloat16(SB), NOSPLIT, $0-32
	CONSTANTS_BF16
	ROUTINE(PROD_BF16)

TEXT ·minBFloat16(SB), NOSPLIT, $0-32
	CONSTANTS_BF16
	ROUTINE(MIN_BF16)

TEXT ·maxBFloat16(SB), NOSPLIT, $0-32
	CONSTANTS_BF16
	SIGNS_32
	ROUTINE(MAX_BF16)

TEXT ·widenBFloat16(SB), NOSPLIT, $0-24
	CONSTANTS_BF16
	WIDEN_ALL(WIDEN_BF16)

TEXT ·narrowBFloat16(SB), NOSPLIT, $0-24
	CONSTANTS_BF16
	NARROW_ALL(NARROW_BF16)
