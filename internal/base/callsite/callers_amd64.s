//go:build !purego

#include "textflag.h"

// A frame pointer points to that of the caller, which the return address follows. A goroutine's
// record opens with the bounds of its stack, where cgo and every function's prologue expect them.

// func callers(stack []uintptr) int
TEXT ·callers(SB), NOSPLIT|NOFRAME, $0-32
	MOVQ stack_base+0(FP), DI
	MOVQ stack_len+8(FP), CX
	MOVQ TLS, SI
	MOVQ 0(SI)(TLS*1), SI
	MOVQ 0(SI), R8 // the bottom of the stack
	MOVQ 8(SI), R9
	SUBQ $16, R9   // the highest frame pointer
	MOVQ BP, DX
	MOVQ 0(SP), BX // this function has no frame
	MOVQ BX, (DI)
	MOVQ $1, AX

next:
	CMPQ AX, CX
	JGE  done
	CMPQ DX, R8
	JCS  done
	CMPQ DX, R9
	JHI  done
	MOVQ 8(DX), BX
	MOVQ BX, (DI)(AX*8)
	MOVQ (DX), DX
	INCQ AX
	JMP  next

done:
	MOVQ AX, ret+24(FP)
	RET
