package engine

import (
	"sync/atomic"

	"github.com/weft/weft/internal/base/errs"
	"github.com/weft/weft/internal/base/fifo"
	"github.com/weft/weft/internal/base/idmap"
	"github.com/weft/weft/internal/base/pool"
	"github.com/weft/weft/internal/elem"
	"github.com/weft/weft/internal/transport"
	"github.com/weft/weft/internal/transport/ring"
)

// Peer is this rank's one record of another rank, or of itself. Frames reach it
// in the order that TrySend and Post take them. Its exported fields never
// change, and need no lock.
type Peer struct {
	Rank      int
	Transport string
	Limits    transport.Limits
	Neighbour bool // it is another rank that shares this one's memory

	engine      *Engine
	link        transport.Link
	inline      transport.Inline // the link, if it is one
	interest    *atomic.Uint32   // of that link, until it ends
	remote      bool             // it is another rank, and no neighbour
	up          bool
	deferred    bool // it has a sender that nothing else would give a turn
	busy        bool // on the engine's busy list
	err         *errs.PeerError
	reported    membership // what others have said of it
	hungUp      bool       // its link ended only because this rank was closing
	unpublished bool       // it is lost for a reason that other ranks have not been told of
	evicted     bool       // this rank has taken it for dead, and its link is about to end
	seceded     bool       // it is a neighbour that has given up on all other hosts
	cutOffBy    []uint32   // the ranks that it says have taken it for dead
	probed      bool       // it has yet to answer the probe that goes to all

	backlog                  fifo.Queue[queuedFrame] // frames that the link had no room for
	first                    Sender                  // which goes on once the backlog is empty
	senders                  fifo.Queue[Sender]      // and those that follow it; nil where one is unscheduled
	turns                    uint32                  // how many have left the front of those
	inflows                  idmap.Map[flowID, *Inflow]
	sentBytes, receivedBytes int64
	lastID                   uint32
	lending
	hearing
}

// A queuedFrame is a frame in the backlog.
type queuedFrame struct {
	header Header
	flags  transport.SendFlags
	copy   *pool.Buffer // of its body, if it has one
}

// A Sender has more frames than it should put in the backlog.
type Sender interface {
	// Pump sends some of them, with TrySend.
	Pump(p *Peer) Pumped
}

// Pumped is the result of a Sender's turn.
type Pumped uint8

// The results.
const (
	Finished Pumped = iota // it needs no more turns
	Yielded                // it has had a fair share, and goes to the back
	Stalled                // the link refused its first frame
	Advanced               // the link refused a later frame
)

// Err returns nil, or the *errs.PeerError that says how the peer has gone.
func (p *Peer) Err() error {
	if p.err == nil {
		return nil
	}
	return p.err
}

// Departure is Err for reports, which must not take the ending of links by this rank's own
// Close for news of the peer.
func (p *Peer) Departure() error {
	if p.hungUp {
		return nil
	}
	return p.Err()
}

// Watch makes sure that the peer's end will be noticed, for a caller about to
// depend on it.
func (p *Peer) Watch() {
	if !p.up && p.err == nil {
		p.link.Open()
	}
}

// Linked reports whether the peer can be sent to without a new connection.
func (p *Peer) Linked() bool { return p.up && p.err == nil }

// Bytes returns the total lengths of the bodies sent to the peer and received from it.
func (p *Peer) Bytes() (sent, received int64) { return p.sentBytes, p.receivedBytes }

// ResetBytes sets those totals to zero.
func (p *Peer) ResetBytes() { p.sentBytes, p.receivedBytes = 0, 0 }

// NewID returns a number for a transfer with this peer. Numbers recur only
// after 2^32 of them.
func (p *Peer) NewID() uint32 {
	p.lastID++
	return p.lastID
}

// Inline returns the link on which a short frame may be sent just now, or nil. The peer
// must not be gone. SentInline follows each that the link takes.
func (p *Peer) Inline() transport.Inline {
	if p.backlog.Len() > 0 {
		return nil
	}
	return p.inline
}

// SentInline counts a frame with a body of the given size.
func (p *Peer) SentInline(size int) {
	p.sentBytes += int64(size)
	p.engine.sent++
}

// Rings is that of a neighbour's transport.Inline. It comes before Start. ReceivedInline
// follows each frame that is taken from the first.
func (p *Peer) Rings(r transport.InlineReceiver) (in *ring.Reader, out *ring.Writer) {
	return p.inline.Rings(r)
}

// Slots is that of a neighbour's transport.Inline.
func (p *Peer) Slots() (own, theirs []byte) { return p.inline.Slots() }

// ReleaseInbox gives a neighbour the room of the frames that have been taken.
func (p *Peer) ReleaseInbox() { p.inline.Release() }

// ReceivedInline counts a frame with a body of the given size.
func (p *Peer) ReceivedInline(size int) {
	p.receivedBytes += int64(size)
	p.frames++
}

// TrySend sends a frame if that can be done at once. The peer must not be gone. Headers
// are passed by address because copying one that has just been filled stalls the processor.
func (p *Peer) TrySend(h *Header, body []byte, flags transport.SendFlags) bool {
	return p.TrySendBuffer(h, elem.Buffer{Mem: body}, flags)
}

// TrySendBuffer is TrySend for a body that may be scattered.
func (p *Peer) TrySendBuffer(h *Header, body elem.Buffer, flags transport.SendFlags) bool {
	if p.backlog.Len() > 0 {
		return false
	}
	e := p.engine
	if e.delivering {
		flags |= transport.Deferred // the round ends with a flush
	} else {
		e.sent++
	}
	if p.remote {
		e.network.quiet, e.network.skips = 0, 0
	}
	out, size := &e.out, body.Len()
	out.Kind, out.Flags, out.Code, out.ID, out.Scope, out.Place, out.Size = h.Kind, h.Flags, h.Code, h.ID, h.Scope, h.Place, h.Size
	if state := p.link.Send(out, body, flags); state != 0 {
		p.markBusy()
		if state&transport.Refused != 0 {
			return false
		}
	}
	p.sentBytes += int64(size)
	return true
}

// Post sends a frame now or later, copying the body if need be. A frame for a
// peer that has gone is dropped.
func (p *Peer) Post(h *Header, body []byte, flags transport.SendFlags) {
	if p.err != nil || p.TrySend(h, body, flags) {
		return
	}
	queued := queuedFrame{header: *h, flags: flags}
	if len(body) > 0 {
		queued.copy = pool.Copy(body)
	}
	p.backlog.Push(queued)
	p.markBusy()
}

// Schedule gives s turns until it has finished, is unscheduled, or the peer goes.
func (p *Peer) Schedule(s Sender) {
	p.pushSender(s)
	p.flushSoon()
}

// ScheduleLater is Schedule for work that is left to the next poll, or failing that to the alarm.
func (p *Peer) ScheduleLater(s Sender) {
	p.pushSender(s)
	p.markBusy()
	p.deferred = true
}

// ScheduleFirst is Schedule for the one sender whose frames go ahead of all the others'. It
// does nothing if that is scheduled already. Its owner unschedules it if the peer goes.
func (p *Peer) ScheduleFirst(s Sender) {
	if p.first == nil {
		p.first = s
		p.flushSoon()
	}
}

func (p *Peer) flushSoon() {
	p.markBusy()
	if !p.engine.delivering {
		p.engine.markDirty()
	}
}

func (p *Peer) pushSender(s Sender) {
	if f, ok := s.(*Outflow); ok {
		f.turn = p.turns + uint32(p.senders.Len())
	}
	p.senders.Push(s)
}

func (p *Peer) popSender() Sender {
	p.turns++
	return p.senders.Pop()
}

// Unschedule gives s no more turns. An Outflow, of which there may be very many, is found
// without a search.
func (p *Peer) Unschedule(s Sender) {
	if p.first == s {
		p.first = nil
		return
	}
	if f, ok := s.(*Outflow); ok {
		if i := f.turn - p.turns; i < uint32(p.senders.Len()) && *p.senders.At(int(i)) == s {
			*p.senders.At(int(i)) = nil
		}
		return
	}
	for queued := range p.senders.All() {
		if *queued == s {
			*queued = nil
		}
	}
}

func (p *Peer) markBusy() {
	if !p.busy {
		p.busy, p.engine.chores = true, true
		p.engine.busy = append(p.engine.busy, p)
	}
}

func (p *Peer) hasQueued() bool {
	return p.backlog.Len()|p.senders.Len() != 0 || p.first != nil || p.lenders.Len() != 0
}

// drained reports whether all that was sent has left this process.
func (p *Peer) drained() bool {
	return p.err != nil || !p.hasQueued() && p.link.State()&(transport.Buffered|transport.Blocked) == 0
}

// flush sends what the link has room for: first the backlog, then the senders in turn.
func (p *Peer) flush() (moved bool) {
	moved, p.deferred = p.collectLoans(), false
	if state := p.link.State(); state&transport.Blocked != 0 {
		if p.link.Flush()&transport.Blocked != 0 {
			return moved
		}
		moved = true
	}
	for p.backlog.Len() > 0 {
		next := p.backlog.At(0)
		var body elem.Buffer
		if next.copy != nil {
			body.Mem = next.copy.B
		}
		if p.link.Send(&next.header, body, next.flags|transport.Deferred)&transport.Refused != 0 {
			return moved
		}
		moved = true
		p.sentBytes += int64(len(body.Mem))
		pool.Put(p.backlog.Pop().copy)
	}
	moved = p.pump() || moved
	if p.link.State()&transport.Buffered != 0 {
		p.link.Flush()
	}
	return moved
}

func (p *Peer) pump() (moved bool) {
	if p.first != nil {
		if result := p.first.Pump(p); result != Finished {
			return result != Stalled
		}
		p.first, moved = nil, true
	}
	for p.senders.Len() > 0 {
		next := *p.senders.At(0)
		if next == nil {
			p.popSender()
			continue
		}
		switch next.Pump(p) {
		case Stalled:
			return moved
		case Advanced:
			return true
		case Yielded:
			p.pushSender(p.popSender())
			p.engine.markDirty() // the link has room, so no event will prompt the next turn
			return true
		case Finished:
			p.popSender()
			moved = true
		}
	}
	return moved
}
