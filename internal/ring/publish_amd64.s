//go:build !purego && !race

#include "textflag.h"

// func store(head *recordHead, stamp, length uint32, ahead *recordHead)
TEXT ·store(SB), NOSPLIT, $0-24
	MOVQ head+0(FP), DI
	MOVL stamp+8(FP), AX
	MOVL length+12(FP), BX
	MOVQ ahead+16(FP), SI
	MOVL BX, 4(DI)
	MOVL AX, (DI)

	// PREFETCHW (SI), which the assembler does not know.
	BYTE $0x0f; BYTE $0x0d; BYTE $0x0e

	// A locked instruction on the stack is the cheapest full barrier.
	XCHGL AX, stamp+8(FP)
	RET
