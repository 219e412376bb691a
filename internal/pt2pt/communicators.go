package pt2pt

import (
	"github.com/weft/weft/internal/base/callsite"
	"github.com/weft/weft/internal/base/pool"
	"github.com/weft/weft/internal/engine"
)

// communicators is an endpoint's state for its communicators and their collectives.
type communicators struct {
	comms            map[uint64]*Comm             // by context
	collectiveErrors map[uint64]*collectiveErrors // by collective context
	agreements       map[agreementID]*agreement
	spareCalls       pool.Spares[Call]
	boardBytes       int // in those that this rank has made
	spareBytes       []byte
	origins          callsite.Cache[callsite.Site]
	contexts
	scheduler
	inquirer
}

func (ep *Endpoint) initCommunicators() {
	ep.origins.Make = func(s callsite.Site) callsite.Site { return s }
	ep.agreements = map[agreementID]*agreement{}
	ep.comms, ep.collectiveErrors = map[uint64]*Comm{}, map[uint64]*collectiveErrors{}
	ep.expected, ep.subsetsMade = map[uint64]*creation{worldContext: {}}, map[uint64]int{}
	ep.Engine.Handle(engine.KindRevoke, ep.onRevoke)
	ep.Engine.Handle(engine.KindAgree, ep.onAgree)
	ep.Engine.Handle(engine.KindInquiry, ep.onInquiry)
	ep.Engine.Handle(engine.KindAnswer, ep.onAnswer)
}

// memberGone follows the end of a rank, once its transfers have failed.
func (ep *Endpoint) memberGone(peer *engine.Peer) {
	ep.resendRevokes(peer)
	for k := range ep.watching.All() {
		k.wake()
	}
	for _, a := range ep.agreements {
		a.advance()
	}
}

// closeCommunicators fails the collectives and agreements under way, as the rank closes.
func (ep *Endpoint) closeCommunicators() {
	for _, c := range ep.comms {
		c.closeCalls()
	}
	ep.drain()
	if ep.timer != nil {
		ep.timer.Stop()
	}
	for _, a := range ep.agreements {
		ep.Engine.Notify(&a.changed)
	}
}
