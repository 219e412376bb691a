//go:build !purego && !race

package elem

import "golang.org/x/sys/cpu"

func hasVectors() bool { return cpu.ARM64.HasASIMD }

// The routines only convert binary16, which needs no extension of NEON.
func hasFloat16Vectors() bool { return true }
