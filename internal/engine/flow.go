package engine

import (
	"errors"

	"github.com/weft/weft/internal/base/pool"
	"github.com/weft/weft/internal/elem"
	"github.com/weft/weft/internal/transport"
)

// A flow is a long transfer, carried in Data frames from the sender's memory to
// the receiver's. Its two ends agree on it beforehand, in their own protocol. A
// flow has at least one frame, even if it has no bytes.
//
// Data frame: ID is the flow's number, and Flags say who chose it: 1 is set if the
// receiver did, and 2 if the flow is a message's. Each has all the numbers to itself.
type flowID uint64

func flowOf(id uint32, flags uint8) flowID { return flowID(id) | flowID(flags)<<32 }

func flowFlags(pulled, message bool) (flags uint8) {
	if pulled {
		flags |= 1
	}
	if message {
		flags |= 2
	}
	return flags
}

const (
	// turnBytes is how much of one flow is sent before others have a turn.
	turnBytes = 1 << 20
	// stageBytes is how much of a scattered buffer is gathered at a time.
	stageBytes = 64 << 10
)

// A FlowOwner hears that its end of a flow is complete. For an Outflow, that
// means that its memory is no longer read.
type FlowOwner interface{ Flowed() }

// Outflow is the sending end of a flow. It is a Sender.
type Outflow struct {
	ID      uint32
	Pulled  bool // the receiver chose the ID
	Message bool // the ID is that of an offer
	Data    elem.Buffer
	Size    int // how much of Data to send
	Owner   FlowOwner
	Last    transport.SendFlags // of the last frame

	lent  bool   // the link reads Data itself, until the peer has it
	whole bool   // the link has taken the last frame
	turn  uint32 // its number among the peer's senders, if it is scheduled
	sent  int
	stage *pool.Buffer
}

// Pump sends the next frames of the flow.
func (f *Outflow) Pump(p *Peer) Pumped {
	h := Header{Kind: transport.Data, ID: f.ID, Flags: flowFlags(f.Pulled, f.Message)}
	for result := Stalled; ; result = Advanced {
		body := f.next(p.dataRoom())
		var flags transport.SendFlags
		if f.sent+len(body) == f.Size {
			flags = f.Last
		}
		if f.sent == 0 {
			f.lent = f.stage == nil && p.shouldLend(f.Size)
		}
		if f.lent && f.stage == nil {
			flags |= transport.Lent
		}
		p.engine.BeforeCopy(len(body))
		if !p.TrySend(&h, body, flags) {
			return result
		}
		pool.Put(f.stage)
		f.stage, f.sent = nil, f.sent+len(body)
		if flags&transport.Lent != 0 {
			p.loans++
		}
		f.whole = f.sent == f.Size
		switch {
		case f.whole && f.lent:
			p.lenders.Push(lender{f, p.loans})
			return Finished
		case f.whole:
			f.Owner.Flowed()
			return Finished
		case f.sent%turnBytes < len(body):
			return Yielded
		}
	}
}

func (p *Peer) dataRoom() int {
	if p.inline != nil {
		return p.inline.DataRoom()
	}
	return p.Limits.Data
}

// Sent returns how many bytes the link has taken.
func (f *Outflow) Sent() int { return f.sent }

// next returns the body of the next frame.
func (f *Outflow) next(limit int) []byte {
	if f.stage == nil {
		n := min(f.Size-f.sent, limit)
		if direct := f.Data.Direct(f.sent, n); direct != nil || n == 0 {
			return direct
		}
		f.stage = pool.Get(min(n, stageBytes))
		f.Data.Pack(f.stage.B, f.sent)
	}
	return f.stage.B
}

// Stop ends an outflow early; its memory is not read again. If it was too late,
// because the last frame is on its way, the owner hears Flowed and Stop returns
// false. Otherwise the caller tells the receiver, in its own protocol.
func (p *Peer) Stop(f *Outflow) bool {
	whole := f.whole
	awaited := f.lent && p.takeBack(f)
	if awaited {
		f.Owner.Flowed()
	} else if !whole {
		p.Unschedule(f)
		pool.Put(f.stage)
		f.stage = nil
	}
	return !whole
}

// Inflow is the receiving end of a flow. Its owner may replace its Data between frames.
type Inflow struct {
	ID      uint32
	Pulled  bool // this end chose the ID
	Message bool // the ID is that of an offer
	Data    elem.Buffer
	Size    int // how much of Data to fill
	Owner   FlowOwner

	Received int
}

func (f *Inflow) key() flowID { return flowOf(f.ID, flowFlags(f.Pulled, f.Message)) }

// Expect readies an inflow, and reports false if its ID is in use.
func (p *Peer) Expect(f *Inflow) bool {
	id := f.key()
	if p.inflows.Get(id) != nil {
		return false
	}
	p.inflows.Put(id, f)
	return true
}

// Ignore ends an inflow early. Its memory is not written again, and the rest of
// its frames are dropped.
func (p *Peer) Ignore(f *Inflow) {
	if id := f.key(); p.inflows.Get(id) == f {
		p.inflows.Delete(id)
	}
}

func (p *Peer) land(h *Header, n int) []byte {
	f := p.inflows.Get(flowOf(h.ID, h.Flags))
	if f == nil || n > f.Size-f.Received {
		return nil
	}
	p.engine.BeforeCopy(n)
	return f.Data.Direct(f.Received, n)
}

func (e *Engine) onData(from *Peer, h *Header, body []byte) error {
	f := from.inflows.Get(flowOf(h.ID, h.Flags))
	if f == nil {
		return nil
	}
	if len(body) > f.Size-f.Received {
		return errors.New("more data than was agreed")
	}
	e.BeforeCopy(len(body))
	f.Data.Unpack(body, f.Received) // copying bytes that landed in place costs nothing
	f.Received += len(body)
	if f.Received == f.Size {
		from.Ignore(f)
		f.Owner.Flowed()
	}
	return nil
}
