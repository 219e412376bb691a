//go:build !linux

package launch

// reapOrphans has nothing to do, since only Linux's containers make a launcher the first process.
func reapOrphans() (stop func()) { return func() {} }
