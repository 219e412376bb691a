//go:build !purego && !race

package board

// raise stores c's ticket and is a full barrier. It also starts to fetch another cell for writing.
//
// An atomic store would first wait for the cell's other stores, and a polling reader would take
// the line back in that gap. A plain one, which this processor keeps in order, leaves no gap.
//
//go:noescape
func raise(c *cell, t Ticket, next *cell)

//go:noescape
func fetchForWriting(mem []byte)
