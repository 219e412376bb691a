//go:build !purego

#include "textflag.h"

// Frames and goroutines are laid out as callers_amd64.s says.

// func callers(stack []uintptr) int
TEXT ·callers(SB), NOSPLIT|NOFRAME, $0-32
	MOVD stack_base+0(FP), R0
	MOVD stack_len+8(FP), R1
	MOVD 0(g), R2 // the bottom of the stack
	MOVD 8(g), R3
	SUB  $16, R3  // the highest frame pointer
	MOVD R29, R4
	MOVD R30, (R0) // this function has no frame
	MOVD $1, R5

next:
	CMP  R1, R5
	BGE  done
	CMP  R2, R4
	BLO  done
	CMP  R3, R4
	BHI  done
	MOVD 8(R4), R6
	MOVD R6, (R0)(R5<<3)
	MOVD (R4), R4
	ADD  $1, R5
	B    next

done:
	MOVD R5, ret+24(FP)
	RET
