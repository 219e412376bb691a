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
