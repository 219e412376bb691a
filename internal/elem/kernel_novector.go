//go:build (!amd64 && !arm64) || purego || race

package elem

// vectorise leaves the portable kernels in place. Builds with the race detector
// use them too, since it cannot see what assembly reads and writes.
func (*kernelTable) vectorise() {}

func (*wideningTable) vectorise() {}
