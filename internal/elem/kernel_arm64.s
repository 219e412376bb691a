//go:build !purego && !race

#include "textflag.h"

// The NEON routines; kernel_vector.go has their contract.
//
// Go's assembler lacks most of these instructions, so they are all encoded
// here, and vector registers go by number.
#define ENCODE(opcode, d, n, m) WORD $((opcode) | ((m)<<16) | ((n)<<5) | (d))

// Each operator sets a = a op b, and may overwrite V16.

#define SUM_I32(a, b) ENCODE(0x4ea08400, a, a, b) // ADD  .4S
#define SUM_I64(a, b) ENCODE(0x4ee08400, a, a, b) // ADD  .2D
#define SUM_F32(a, b) ENCODE(0x4e20d400, a, a, b) // FADD .4S
#define SUM_F64(a, b) ENCODE(0x4e60d400, a, a, b) // FADD .2D

#define MIN_I32(a, b) ENCODE(0x4ea06c00, a, a, b) // SMIN .4S
#define MAX_I32(a, b) ENCODE(0x4ea06400, a, a, b) // SMAX .4S
#define MIN_U32(a, b) ENCODE(0x6ea06c00, a, a, b) // UMIN .4S
#define MAX_U32(a, b) ENCODE(0x6ea06400, a, a, b) // UMAX .4S

// These treat NaN and -0 as Go's min and max do.
#define MIN_F32(a, b) ENCODE(0x4ea0f400, a, a, b) // FMIN .4S
#define MIN_F64(a, b) ENCODE(0x4ee0f400, a, a, b) // FMIN .2D
#define MAX_F32(a, b) ENCODE(0x4e20f400, a, a, b) // FMAX .4S
#define MAX_F64(a, b) ENCODE(0x4e60f400, a, a, b) // FMAX .2D

// NEON has no minimum of 64-bit integers, so these compare into V16, and take
// the elements where that holds.
#define GREATER(a, b) ENCODE(0x4ee03400, 16, a, b) // CMGT .2D
#define HIGHER(a, b)  ENCODE(0x6ee03400, 16, a, b) // CMHI .2D
#define TAKE(a, b)    ENCODE(0x6ea01c00, a, b, 16) // BIT  .16B

#define MIN_I64(a, b) GREATER(a, b); TAKE(a, b)
#define MAX_I64(a, b) GREATER(b, a); TAKE(a, b)
#define MIN_U64(a, b) HIGHER(a, b); TAKE(a, b)
#define MAX_U64(a, b) HIGHER(b, a); TAKE(a, b)

// In ROUTINE, R3 counts the bytes that remain, and R4 points at the last vector of dst.
#define ROUTINE(OP) \
	MOVD   dst+0(FP), R0; \
	MOVD   left+8(FP), R1; \
	MOVD   right+16(FP), R2; \
	MOVD   n+24(FP), R3; \
	SUB    $16, R3, R4; \
	ADD    R4, R1, R5; \
	ADD    R4, R2, R6; \
	ADD    R4, R0, R4; \
	VLD1   (R5), [V17.B16]; \
	VLD1   (R6), [V18.B16]; \
	OP(17, 18); \
	CMP    $64, R3; \
	BLT    rest; \
four: \
	VLD1.P 64(R1), [V0.B16, V1.B16, V2.B16, V3.B16]; \
	VLD1.P 64(R2), [V4.B16, V5.B16, V6.B16, V7.B16]; \
	OP(0, 4); \
	OP(1, 5); \
	OP(2, 6); \
	OP(3, 7); \
	VST1.P [V0.B16, V1.B16, V2.B16, V3.B16], 64(R0); \
	SUB    $64, R3; \
	CMP    $64, R3; \
	BGE    four; \
	B      rest; \
one: \
	VLD1.P 16(R1), [V0.B16]; \
	VLD1.P 16(R2), [V4.B16]; \
	OP(0, 4); \
	VST1.P [V0.B16], 16(R0); \
	SUB    $16, R3; \
rest: \
	CMP    $16, R3; \
	BGT    one; \
	VST1   [V17.B16], (R4); \
	RET

// The half-precision routines widen a vector into two of float32s, lo and hi, use the
// operators above on those, and narrow the results.

#define PROD_F32(a, b) ENCODE(0x6e20dc00, a, a, b) // FMUL .4S

#define SPLAT(bits, v) MOVW $bits, R7; VDUP R7, v
#define CONSTANTS_F16  SPLAT(0x7fc00000, V24.S4)
#define CONSTANTS_BF16 CONSTANTS_F16; SPLAT(0x7fff, V25.S4); SPLAT(1, V26.S4)

// ONE_NAN replaces every NaN with the one that narrows as in the portable kernels.
#define ONE_NAN(a) ENCODE(0x4e20e400, 16, a, a); ENCODE(0x6ee01c00, a, 24, 16) // FCMEQ .4S; BIF .16B

#define WIDEN_F16(a, lo, hi)  ENCODE(0x0e217800, lo, a, 0); ENCODE(0x4e217800, hi, a, 0) // FCVTL; FCVTL2
#define WIDEN_BF16(a, lo, hi) ENCODE(0x2e613800, lo, a, 0); ENCODE(0x6e613800, hi, a, 0) // SHLL #16; SHLL2 #16

#define TO_F16(lo, hi, a)     ENCODE(0x0e216800, a, lo, 0); ENCODE(0x4e216800, a, hi, 0) // FCVTN; FCVTN2
#define NARROW_F16(lo, hi, a) ONE_NAN(lo); ONE_NAN(hi); TO_F16(lo, hi, a)

// ADD_ODD and TO_BF16 together are roundOff in half.go.
#define ADD_ODD(a)             ENCODE(0x6f300400, 16, a, 0); ENCODE(0x4e201c00, 16, 16, 26); SUM_I32(a, 16) // USHR #16; AND
#define TO_BF16(lo, hi, a)     ENCODE(0x0e604000, a, lo, 25); ENCODE(0x4e604000, a, hi, 25)                 // ADDHN; ADDHN2
#define NARROW_BF16(lo, hi, a) ONE_NAN(lo); ONE_NAN(hi); ADD_ODD(lo); ADD_ODD(hi); TO_BF16(lo, hi, a)

#define IN_F32(WIDEN, OP, NARROW, a, b) \
	WIDEN(a, 20, 21); \
	WIDEN(b, 22, 23); \
	OP(20, 22); \
	OP(21, 23); \
	NARROW(20, 21, a)

#define SUM_F16(a, b)   IN_F32(WIDEN_F16, SUM_F32, NARROW_F16, a, b)
#define PROD_F16(a, b)  IN_F32(WIDEN_F16, PROD_F32, NARROW_F16, a, b)
#define MIN_F16(a, b)   IN_F32(WIDEN_F16, MIN_F32, NARROW_F16, a, b)
#define MAX_F16(a, b)   IN_F32(WIDEN_F16, MAX_F32, NARROW_F16, a, b)
#define SUM_BF16(a, b)  IN_F32(WIDEN_BF16, SUM_F32, NARROW_BF16, a, b)
#define PROD_BF16(a, b) IN_F32(WIDEN_BF16, PROD_F32, NARROW_BF16, a, b)
#define MIN_BF16(a, b)  IN_F32(WIDEN_BF16, MIN_F32, NARROW_BF16, a, b)
#define MAX_BF16(a, b)  IN_F32(WIDEN_BF16, MAX_F32, NARROW_BF16, a, b)

#define WIDEN_ALL(WIDEN) \
	MOVD   dst+0(FP), R0; \
	MOVD   src+8(FP), R1; \
	MOVD   n+16(FP), R2; \
next: \
	VLD1.P 32(R1), [V0.B16, V1.B16]; \
	WIDEN(0, 4, 5); \
	WIDEN(1, 6, 7); \
	VST1.P [V4.B16, V5.B16, V6.B16, V7.B16], 64(R0); \
	SUBS   $16, R2; \
	BGT    next; \
	RET

#define NARROW_ALL(NARROW) \
	MOVD   dst+0(FP), R0; \
	MOVD   src+8(FP), R1; \
	MOVD   n+16(FP), R2; \
next: \
	VLD1.P 64(R1), [V4.B16, V5.B16, V6.B16, V7.B16]; \
	NARROW(4, 5, 0); \
	NARROW(6, 7, 1); \
	VST1.P [V0.B16, V1.B16], 32(R0); \
	SUBS   $16, R2; \
	BGT    next; \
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
	ROUTINE(MAX_F32)

TEXT ·maxFloat64(SB), NOSPLIT, $0-32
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
	ROUTINE(MAX_BF16)

TEXT ·widenBFloat16(SB), NOSPLIT, $0-24
	WIDEN_ALL(WIDEN_BF16)

TEXT ·narrowBFloat16(SB), NOSPLIT, $0-24
	CONSTANTS_BF16
	NARROW_ALL(NARROW_BF16)
