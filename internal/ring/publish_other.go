//go:build !amd64 || purego || race

package ring

// store writes a record's header and is a full barrier.
func store(head *recordHead, stamp, length uint32, _ *recordHead) {
	head.length = length
	head.stamp.Store(stamp)
}
