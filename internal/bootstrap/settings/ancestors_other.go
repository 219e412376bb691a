//go:build !linux || weft_portable

package settings

// ancestors yields nothing, since these systems have no /proc to read.
func ancestors(func(Lookup) bool) {}
