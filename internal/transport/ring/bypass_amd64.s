//go:build !purego && !race

#include "go_asm.h"
#include "textflag.h"

// func storePast(dst, src *byte, n int)
TEXT ·storePast(SB), NOSPLIT, $0-24
	MOVQ dst+0(FP), DI
	MOVQ src+8(FP), SI
	MOVQ n+16(FP), CX

line:
	MOVOU  (SI), X0
	MOVOU  16(SI), X1
	MOVOU  32(SI), X2
	MOVOU  48(SI), X3
	MOVNTO X0, (DI)
	MOVNTO X1, 16(DI)
	MOVNTO X2, 32(DI)
	MOVNTO X3, 48(DI)
	ADDQ   $const_lineBytes, SI
	ADDQ   $const_lineBytes, DI
	SUBQ   $const_lineBytes, CX
	JNE    line

	// Without this, the stamp could overtake those stores.
	SFENCE
	RET
