//go:build !purego && !race

package elem

import "golang.org/x/sys/cpu"

func hasVectors() bool { return cpu.X86.HasAVX2 }

func hasFloat16Vectors() bool { return cpu.X86.HasF16C }
