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

	// R9 is the record's span, and CX the next position.
	LEAL (const_recordHeadBytes+const_lineBytes-1)(BX), R9
	ANDL $-const_lineBytes, R9
	SUBL R9, Writer_room(DI)
	LEAL (AX)(R9*1), CX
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

	// Fetch as much as this record took, from as far again beyond fetchAhead.
	CMPL R9, $const_bulkBytes
	JA   barrier
	LEAL (const_fetchAhead-const_lineBytes)(CX)(R9*1), CX

fetch:
	ANDL R8, CX
	BYTE $0x0f; BYTE $0x0d; BYTE $0x0c; BYTE $0x0e // PREFETCHW (SI)(CX*1), which the assembler does not know
	ADDL $const_lineBytes, CX
	SUBL $const_lineBytes, R9
	JNE  fetch

barrier:
	// A locked instruction on the stack is the cheapest full barrier.
	XCHGQ AX, w+0(FP)
	RET

// func fetchForWriting(line *recordHead)
TEXT ·fetchForWriting(SB), NOSPLIT, $0-8
	MOVQ line+0(FP), SI
	BYTE $0x0f; BYTE $0x0d; BYTE $0x0e // PREFETCHW (SI)
	RET

// func fetchForReading(line *recordHead)
TEXT ·fetchForReading(SB), NOSPLIT, $0-8
	MOVQ line+0(FP), SI
	PREFETCHT0 (SI)
	RET
