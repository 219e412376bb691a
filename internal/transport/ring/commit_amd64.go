//go:build !purego && !race

package ring

// fetchAhead is how far beyond its position the writer warms its cache.
const fetchAhead = 4 * lineBytes //nolint:unused // the assembly uses it

// commit publishes the reserved record as Writer.publish would. It also starts to
// fetch, for writing, the lines that a later record of its length will take.
//
// An atomic store of the stamp would be one instruction that first waits for the
// record's other stores. The polling reader takes the line back in that gap, and the
// line crosses between processors twice. A plain store, which this processor keeps
// in order, and a barrier after it, make that once.
//
//go:noescape
func commit(w *Writer)

//go:noescape
func fetchForWriting(line *recordHead)

//go:noescape
func fetchForReading(line *recordHead)
