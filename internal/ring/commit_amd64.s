//go:build !purego && !race

#include "go_asm.h"
#include "textflag.h"

// func commit(w *Writer)
TEXT ·commit(SB), NOSPLIT, $0-8
	MOVQ w+0(FP), DI
	MOVQ (Writer_ring+ring_data)(DI), SI
	MOVL (Writer_ring+ring_mask)(DI), R8
	MOVL Writer_position(DI), AX
	MOVL Writer_reserved(DI), BX

	// CX becomes the record's span, and then the next position.
	LEAL (const_recordHeadBytes+const_lineBytes-1)(BX), CX
	ANDL $-const_lineBytes, CX
	SUBL CX, Writer_room(DI)
	ADDL AX, CX
	MOVL CX, Writer_position(DI)

	// Stale payload must not pass for the next stamp.
	LEAL 1(CX), DX
	ANDL R8, CX
	CMPL DX, (SI)(CX*1)
	JNE  stamp
	MOVL $0, (SI)(CX*1)

stamp:
	LEAL 1(AX), DX
	ANDL R8, AX
	MOVL BX, recordHead_length(SI)(AX*1)
	MOVL DX, recordHead_stamp(SI)(AX*1)

	// PREFETCHW (SI)(CX*1), which the assembler does not know.
	ADDL $const_fetchAhead, CX
	ANDL R8, CX
	BYTE $0x0f; BYTE $0x0d; BYTE $0x0c; BYTE $0x0e

	// A locked instruction on the stack is the cheapest full barrier.
	XCHGQ AX, w+0(FP)
	RET

// func fetchForWriting(line *recordHead)
TEXT ·fetchForWriting(SB), NOSPLIT, $0-8
	MOVQ line+0(FP), SI
	BYTE $0x0f; BYTE $0x0d; BYTE $0x0e // PREFETCHW (SI)
	RET
