package engine

import (
	"github.com/weft/weft/internal/base/errs"
	"github.com/weft/weft/internal/base/fifo"
	"github.com/weft/weft/internal/base/pool"
	"github.com/weft/weft/internal/transport"
)

// Peer is this rank's one record of another rank, or of itself. Frames reach it
// in the order that TrySend, Post and Lend take them. Its exported fields never
// change, and need no lock.
type Peer struct {
	Rank      int
	Transport string
	Limits    transport.Limits
	Neighbour bool // it is another rank that shares this one's memory

	engine      *Engine
	link        transport.Link
	lane        transport.Lane // the link, if it is one
	remote      bool           // reached by TCP
	up          bool
	busy        bool // on the engine's busy list
	err         *errs.PeerError
	rumour      fate // what others have said of it
	hungUp      bool // its link ended only because this rank was closing
	unpublished bool // it is lost for a reason that other ranks have not been told of

	backlog                  fifo.Queue[parcel] // frames that the link had no room for
	senders                  fifo.Queue[Sender] // which go on once the backlog is empty
	holder                   *Outflow           // whose memory the link still reads
	inflows                  map[flowID]*Inflow
	sentBytes, receivedBytes int64
	lastID                   uint32
}

// A parcel is a frame in the backlog. Its body is either a copy or on loan.
type parcel struct {
	header Header
	body   []byte
	how    transport.Manner
	copy   *pool.Buffer
	lender Lender
}

// A Lender owns the body of a frame in the backlog.
type Lender interface {
	// Returned reports that the frame has been sent.
	Returned()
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

// Fate is Err for reports, which must not take the ending of links by this rank's own
// Close for news of the peer.
func (p *Peer) Fate() error {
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
func (p *Peer) Bytes() (sent, received int64) {
	if p.lane != nil {
		return p.lane.Bytes()
	}
	return p.sentBytes, p.receivedBytes
}

// Address returns the other end of the peer's link, if that is a network's.
func (p *Peer) Address() string {
	if link, ok := p.link.(transport.Addressed); ok {
		return link.Address()
	}
	return ""
}

// NewID returns a number for a transfer with this peer. Numbers recur only
// after 2^32 of them.
func (p *Peer) NewID() uint32 {
	p.lastID++
	return p.lastID
}

// TrySend sends a frame if that can be done at once. The peer must not be gone.
func (p *Peer) TrySend(h Header, body []byte, how transport.Manner) bool {
	if p.backlog.Len() > 0 {
		return false
	}
	out := &p.engine.out
	out.Kind, out.Flags, out.Code, out.ID, out.Scope, out.Place, out.Size = h.Kind, h.Flags, h.Code, h.ID, h.Scope, h.Place, h.Size
	if p.engine.delivering {
		how |= transport.Deferred // the round ends with a flush
	}
	state := p.link.Send(out, body, how)
	if state != 0 {
		if p.attend(); state&transport.Refused != 0 {
			return false
		}
	}
	p.sentBytes += int64(len(body))
	return true
}

// OutLane returns the lane by which a frame may be passed to the peer just now, or nil.
// The peer must not be gone.
func (p *Peer) OutLane() transport.Lane {
	if p.backlog.Len() > 0 {
		return nil
	}
	return p.lane
}

// InLane returns the lane on which the peer's next frame may be taken past its handler,
// or nil if the engine has anything else to do.
func (p *Peer) InLane() transport.Lane {
	if e := p.engine; e.polling || e.dirty || e.armed != 0 || len(e.busy) > 0 || p.err != nil || e.finished != nil {
		return nil
	}
	return p.lane
}

// InterceptPolls returns how often a caller may look for a frame on a lane before it
// must Wait instead. It needs no lock.
func (e *Engine) InterceptPolls() int { return e.interceptPolls }

// Post sends a frame now or later, copying the body if need be. A frame for a
// peer that has gone is dropped.
func (p *Peer) Post(h Header, body []byte, how transport.Manner) {
	if p.err != nil || p.TrySend(h, body, how) {
		return
	}
	queued := parcel{header: h, how: how}
	if len(body) > 0 {
		queued.copy = pool.Copy(body)
		queued.body = queued.copy.B
	}
	p.backlog.Push(queued)
	p.attend()
}

// Lend queues a frame that TrySend refused, without copying the body. The lender
// hears when it has been sent, unless it is recalled or the peer goes first.
func (p *Peer) Lend(h Header, body []byte, how transport.Manner, lender Lender) {
	p.backlog.Push(parcel{header: h, body: body, how: how, lender: lender})
	p.attend()
}

// Recall takes a lender's frame out of the backlog.
func (p *Peer) Recall(lender Lender) {
	p.backlog.DeleteFunc(func(q *parcel) bool { return q.lender == lender })
}

// Lenders returns the lenders of the frames in the backlog.
func (p *Peer) Lenders() (lenders []Lender) {
	for q := range p.backlog.All() {
		if q.lender != nil {
			lenders = append(lenders, q.lender)
		}
	}
	return lenders
}

// RecallAll takes every lent frame out of the backlog, and returns the lenders.
func (p *Peer) RecallAll() []Lender {
	lenders := p.Lenders()
	p.backlog.DeleteFunc(func(q *parcel) bool { return q.lender != nil })
	return lenders
}

// Schedule gives s turns until it has finished, is unscheduled, or the peer goes.
func (p *Peer) Schedule(s Sender) {
	p.senders.Push(s)
	p.attend()
	if !p.engine.delivering {
		p.engine.dirty = true
	}
}

// Unschedule gives s no more turns.
func (p *Peer) Unschedule(s Sender) {
	p.senders.DeleteFunc(func(queued *Sender) bool { return *queued == s })
}

func (p *Peer) attend() {
	if !p.busy {
		p.busy = true
		p.engine.busy = append(p.engine.busy, p)
	}
}

func (p *Peer) hasQueued() bool { return p.backlog.Len()|p.senders.Len() != 0 || p.holder != nil }

// drained reports whether all that was sent has left this process.
func (p *Peer) drained() bool {
	return p.err != nil || !p.hasQueued() && p.link.State()&(transport.Buffered|transport.Blocked) == 0
}

// flush sends what the link has room for: first the backlog, then the senders in turn.
func (p *Peer) flush() (moved bool) {
	if state := p.link.State(); state&transport.Blocked != 0 {
		if p.link.Flush()&transport.Blocked != 0 {
			return false
		}
		moved = true
	}
	if p.holder != nil {
		p.holder.released(p)
		moved = true
	}
	for p.backlog.Len() > 0 {
		next := p.backlog.At(0)
		if p.link.Send(&next.header, next.body, next.how|transport.Deferred)&transport.Refused != 0 {
			return moved
		}
		moved = true
		sent := p.backlog.Pop()
		p.sentBytes += int64(len(sent.body))
		if pool.Put(sent.copy); sent.lender != nil {
			sent.lender.Returned()
		}
	}
	moved = p.pump() || moved
	if p.link.State()&transport.Buffered != 0 {
		p.link.Flush()
	}
	return moved
}

func (p *Peer) pump() (moved bool) {
	for p.senders.Len() > 0 {
		switch (*p.senders.At(0)).Pump(p) {
		case Stalled:
			return moved
		case Advanced:
			return true
		case Yielded:
			p.senders.Push(p.senders.Pop())
			p.engine.dirty = true // the link has room, so no event will prompt the next turn
			return true
		case Finished:
			p.senders.Pop()
			moved = true
		}
	}
	return moved
}
