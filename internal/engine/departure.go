package engine

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/weft/weft/internal/base/errs"
	"github.com/weft/weft/internal/base/fifo"
	"github.com/weft/weft/internal/transport"
)

// Ranks that share memory see each other end. Others are linked only if they
// talk, so each rank also keeps a link to the next one still in the job, and
// passes on what it learns. Every departure thus has an observer, and reaches all.
//
// Departures frame: the body is a list of 4-byte items, each a rank times two, plus
// one if it died.

type membership uint8

const (
	present membership = iota
	left
	died
)

const departureBytes = 4

var errReported = errors.New("another rank saw it end without a goodbye, or fall silent")

// departures is what the engine knows of ranks that have gone.
type departures struct {
	known     []byte  // as the items of a Departures frame
	fresh     []*Peer // those not yet passed on
	deaths    []*Peer
	successor int
	observed  bool // this rank has been linked to the next, without which the job cannot have formed
}

// Deaths returns the ranks known to have died, in the order that became known.
func (e *Engine) Deaths() []*Peer { return e.deaths }

// watchSuccessor links this rank to the next that has not gone, and returns it.
func (e *Engine) watchSuccessor() *Peer {
	for {
		p := &e.peers[(e.Rank()+1+e.successor)%len(e.peers)]
		if p.err == nil {
			p.Watch()
			return p
		}
		e.successor++
	}
}

func (e *Engine) linkUp(p *Peer) {
	p.up = true
	if e.finished == nil {
		p.sendDepartures(e.known)
	}
	e.Notify(&e.changed)
}

func (e *Engine) linkDown(p *Peer, cause error) {
	// A link that broke for a reason of its own says nothing about the peer.
	certain := errors.Is(cause, errs.ErrLeft) || errors.Is(cause, transport.ErrLost) ||
		errors.Is(cause, transport.ErrSilent) || errors.Is(cause, errReported)
	if errors.Is(cause, transport.ErrAbsent) {
		cause, certain = e.explainAbsence(p, cause), true
	}
	p.err, p.interest = &errs.PeerError{Rank: p.Rank, Err: cause}, nil
	switch {
	case errors.Is(cause, errs.ErrLeft):
		e.cfg.Logger.Debug("a peer has left", "peer", p.Rank)
	case e.finished != nil && errors.Is(cause, transport.ErrLost):
		// Hanging up is how a peer acknowledges this rank's goodbye.
		p.hungUp = true
		e.cfg.Logger.Debug("a peer has hung up", "peer", p.Rank)
	default:
		e.cfg.Logger.Info("a peer has died", "peer", p.Rank, "cause", cause)
		e.deaths = append(e.deaths, p)
	}
	if e.finished == nil {
		// If the peer cut the link, the loss is the peer's to publish.
		p.unpublished = !certain && !errors.Is(cause, transport.ErrEvicted)
		for _, layer := range e.layers {
			layer.PeerGone(p)
		}
		if certain {
			e.fresh = append(e.fresh, p)
		}
		e.watchSuccessor()
	}
	p.backlog, p.senders = fifo.Queue[queuedFrame]{}, fifo.Queue[Sender]{}
	p.holder, p.inflows = nil, nil
	e.Notify(&e.changed)
}

// Publish has all ranks take the peer for dead, if this one has lost it through a
// failure of their own link. It is for a caller that needs them to share one view.
func (p *Peer) Publish() {
	e := p.engine
	if p.unpublished {
		p.unpublished, e.fresh = false, append(e.fresh, p)
		if !e.delivering { // otherwise the round ends with this
			e.announceDepartures()
		}
	}
}

// explainAbsence decides what became of a rank that went unseen. Every death has an
// observer unless another death took it, so with none known, the rank has left.
// Nobody can have done so before the job has formed.
func (e *Engine) explainAbsence(p *Peer, absence error) error {
	switch {
	case p.reported == left:
		return errs.ErrLeft
	case len(e.deaths) == 0 && e.observed:
		return fmt.Errorf("%w, it seems: %w", errs.ErrLeft, absence)
	}
	return absence
}

// announceDepartures tells the linked peers of departures that they cannot see themselves.
func (e *Engine) announceDepartures() {
	var all, remote []byte
	for _, p := range e.fresh {
		item := uint32(p.Rank) << 1
		if !errors.Is(p.err, errs.ErrLeft) {
			item |= 1
		}
		all = binary.LittleEndian.AppendUint32(all, item)
		if p.remote {
			remote = binary.LittleEndian.AppendUint32(remote, item)
		}
	}
	e.known, e.fresh = append(e.known, all...), nil
	for rank := range e.peers {
		switch p := &e.peers[rank]; {
		case !p.Linked() || rank == e.Rank():
		case p.remote:
			p.sendDepartures(all)
		default:
			p.sendDepartures(remote)
		}
	}
}

func (p *Peer) sendDepartures(items []byte) {
	for len(items) > 0 {
		n := min(len(items), p.Limits.Frame/departureBytes*departureBytes)
		p.Post(&Header{Kind: kindDepartures}, items[:n], transport.Urgent)
		items = items[n:]
	}
}

func (e *Engine) onDepartures(_ *Peer, _ *Header, body []byte) error {
	for ; len(body) >= departureBytes; body = body[departureBytes:] {
		item := binary.LittleEndian.Uint32(body)
		if item>>1 >= uint32(len(e.peers)) {
			return fmt.Errorf("the departure of rank %d, which does not exist", item>>1)
		}
		switch p := &e.peers[item>>1]; {
		case p.err != nil || p.reported != present || p.Rank == e.Rank():
		case item&1 != 0:
			p.reported = died
			p.link.End(errReported)
		default:
			// A rank that knows of this one says goodbye itself, after its last
			// frame. The news could have overtaken both.
			p.reported = left
			if !p.link.Engaged() {
				p.link.End(errs.ErrLeft)
			}
		}
	}
	return nil
}
