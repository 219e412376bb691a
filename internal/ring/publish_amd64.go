//go:build !purego && !race

package ring

// store writes a record's header and is a full barrier. It also starts to fetch,
// for writing, the line that a later record will take.
//
// An atomic store here would be one instruction that first waits for the record's
// other stores. The polling reader takes the line back in that gap, and the line
// crosses between processors twice. A plain store, which this processor keeps in
// order, and a barrier after it, make that once.
//
//go:noescape
func store(head *recordHead, stamp, length uint32, ahead *recordHead)
