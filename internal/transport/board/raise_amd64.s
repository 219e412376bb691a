//go:build !purego && !race

#include "go_asm.h"
#include "textflag.h"

// func raise(c *cell, t Ticket, next *cell)
TEXT ·raise(SB), NOSPLIT, $0-24
	MOVQ c+0(FP), DI
	MOVQ t+8(FP), AX
	MOVQ next+16(FP), SI
	MOVQ AX, cell_ticket(DI)
	BYTE $0x0f; BYTE $0x0d; BYTE $0x0e // PREFETCHW (SI), which the assembler does not know

	// A locked instruction on the stack is the cheapest full barrier.
	XCHGQ AX, t+8(FP)
	RET

// func fetchForWriting(mem []byte)
TEXT ·fetchForWriting(SB), NOSPLIT, $0-24
	MOVQ mem_base+0(FP), SI
	MOVQ mem_len+8(FP), CX

line:
	BYTE $0x0f; BYTE $0x0d; BYTE $0x0e // PREFETCHW (SI)
	ADDQ $const_lineBytes, SI
	SUBQ $const_lineBytes, CX
	JGT  line
	RET
