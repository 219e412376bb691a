//go:build !linux || weft_portable

package cpu

// CanBind says whether a process can be kept to some processors.
const CanBind = false

// Cores is for systems that can bind.
func Cores() [][]int { return [][]int{{0}} }

// Within just runs f.
func Within(_ Set, f func() error) error { return f() }
