package engine

import (
	"github.com/weft/weft/internal/base/fifo"
	"github.com/weft/weft/internal/transport"
)

// A link that may have to send a flow again either copies it, which takes a fifth as long as
// sending it, or borrows its memory, which keeps its owner waiting for the peer's word. The copy
// is free while the peer reads and nothing else is to be sent, and the wait while other flows go.
const (
	minLentBytes    = 16 << 10  // shorter flows are always copied
	alwaysLentBytes = 512 << 10 // and those this long never
)

// lending is what a peer's link has borrowed.
type lending struct {
	borrower transport.Borrower // the link, if it is one
	loans    uint32             // how many there have been
	lenders  fifo.Queue[lender]
}

// A lender is a flow that the link has taken whole, and still reads.
type lender struct {
	flow *Outflow
	last uint32 // the number of its last loan
}

func (p *Peer) shouldLend(size int) bool {
	return p.borrower != nil && (size >= alwaysLentBytes || size >= minLentBytes && p.senders.Len()+p.lenders.Len() > 1)
}

// collectLoans completes the flows whose loans have ended, and reports whether there were any.
func (p *Peer) collectLoans() (ended bool) {
	for p.lenders.Len() > 0 && p.loans-p.lenders.At(0).last >= uint32(p.borrower.Loans()) {
		p.lenders.Pop().flow.Owner.Flowed()
		ended = true
	}
	return ended
}

// takeBack ends a flow's loans, and reports whether it was waiting only for that.
func (p *Peer) takeBack(f *Outflow) bool {
	p.borrower.LetGo()
	if p.err == nil {
		p.flushSoon() // others' have ended too
	}
	before := p.lenders.Len()
	p.lenders.DeleteFunc(func(l *lender) bool { return l.flow == f })
	return p.lenders.Len() < before
}
