package engine

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/weft/weft/internal/base/errs"
	"github.com/weft/weft/internal/base/fifo"
	"github.com/weft/weft/internal/base/idmap"
	"github.com/weft/weft/internal/transport"
)

// Ranks that share memory see each other end. Others are linked only if they
// talk, so each rank also keeps a link to the next one still in the job, and
// passes on what it learns. Every departure thus has an observer, and reaches all.
//
// Such news is believed, so a rank passes on only what it has seen or shown (suspicion.go).
//
// Departures frame: the body is a list of 4-byte items, each a rank times two, plus
// one if it died. A rank that names itself gives up. If Code is 1, there is no list: the
// sender is a neighbour that can reach no other host. Nor if it is 2: the rank in ID has
// taken the sender for dead.

type membership uint8

const (
	present membership = iota
	left
	died
)

const (
	departureBytes = 4
	codeSecede     = 1
	codeCutOff     = 2
)

var errReported = errors.New("another rank saw it end without a goodbye, or fall silent")

// departures is what the engine knows of ranks that have gone.
type departures struct {
	known     []byte  // as the items of a Departures frame
	fresh     []*Peer // those not yet passed on
	deaths    []*Peer
	successor int
	onGone    func(error)
	observed  bool // this rank has been linked to the next, without which the job cannot have formed
}

// Deaths returns the ranks known to have died, in the order that became known.
func (e *Engine) Deaths() []*Peer { return e.deaths }

// OnDeparture has f told of each rank that has died or left, and of those that do so later. It
// takes the lock itself, under which f runs.
func (e *Engine) OnDeparture(f func(error)) {
	e.Lock()
	defer e.Unlock()
	e.onGone = f
	for rank := range e.peers {
		if err := e.peers[rank].Err(); err != nil {
			f(err)
		}
	}
}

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
		errors.Is(cause, transport.ErrSilent) || errors.Is(cause, transport.ErrConceded) || p.evicted
	gaveUp := errors.Is(cause, transport.ErrGaveUp)
	if errors.Is(cause, transport.ErrAbsent) || errors.Is(cause, transport.ErrLost) && !p.up && p.reported == left {
		cause, certain = e.explainAbsence(p, cause), true
	}
	p.collectLoans()
	if errors.Is(cause, errs.ErrLeft) {
		e.endDispute(p) // a rank that is leaving answers no probe
	}
	e.endTrial(p)
	p.err, p.interest = &errs.PeerError{Rank: p.Rank, Err: cause}, nil
	switch {
	case errors.Is(cause, errs.ErrLeft):
		e.cfg.Logger.Debug("a peer has left", "peer", p.Rank)
	case e.finished != nil && errors.Is(cause, transport.ErrLost):
		// Hanging up is how a peer acknowledges this rank's goodbye.
		p.hungUp = true
		e.cfg.Logger.Debug("a peer has hung up", "peer", p.Rank)
	default:
		e.cfg.Logger.Log(context.Background(), e.deathLevel(), "a peer has died", "peer", p.Rank, "cause", cause)
		e.deaths = append(e.deaths, p)
	}
	if e.finished == nil {
		// If the peer cut the link, the loss is the peer's to publish.
		p.unpublished = !certain && !gaveUp && !errors.Is(cause, transport.ErrEvicted)
		if errors.Is(cause, transport.ErrEvicted) && !certain {
			e.admitCutOff(p)
		}
		if e.onGone != nil {
			e.onGone(p.err)
		}
		for _, layer := range e.layers {
			layer.PeerGone(p)
		}
		if certain && !gaveUp {
			e.fresh = append(e.fresh, p)
		}
		e.watchSuccessor()
	}
	p.backlog, p.senders = fifo.Queue[queuedFrame]{}, fifo.Queue[Sender]{}
	p.lenders, p.inflows = fifo.Queue[lender]{}, idmap.Map[flowID, *Inflow]{}
	e.Notify(&e.changed)
}

// admitCutOff warns the linked peers that the errors which follow blame a rank that lives.
// They could otherwise come ahead of that rank's own news.
func (e *Engine) admitCutOff(by *Peer) {
	for rank := range e.peers {
		if p := &e.peers[rank]; p.Linked() && rank != e.Rank() {
			p.Post(&Header{Kind: kindDepartures, Code: codeCutOff, ID: uint32(by.Rank)}, nil, transport.Urgent)
		}
	}
}

// Publish has all ranks take the peer for dead, if this one has lost it through a
// failure of their own link, or else this one if it was at fault. It is for a caller that needs them to share one view.
func (p *Peer) Publish() {
	e := p.engine
	if !p.unpublished {
		return
	}
	p.unpublished = false
	if errors.Is(p.err, transport.ErrShortage) {
		e.resign(p.err.Err.Error())
		return
	}
	e.fresh = append(e.fresh, p)
	if !e.delivering { // otherwise the round ends with this
		e.announceDepartures()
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

func (e *Engine) onDepartures(from *Peer, h *Header, body []byte) error {
	if from.evicted {
		return nil // its link is only being drained, and it may be blaming those that it cannot hear
	}
	if h.Code == codeSecede && from.Neighbour {
		e.onSecede(from)
		return nil
	}
	if h.Code == codeCutOff && h.ID < uint32(len(e.peers)) && !slices.Contains(from.cutOffBy, h.ID) {
		from.cutOffBy = append(from.cutOffBy, h.ID)
	}
	for ; len(body) >= departureBytes; body = body[departureBytes:] {
		item := binary.LittleEndian.Uint32(body)
		if item>>1 >= uint32(len(e.peers)) {
			return fmt.Errorf("the departure of rank %d, which does not exist", item>>1)
		}
		switch p := &e.peers[item>>1]; {
		case p.err != nil || p.reported != present || p.Rank == e.Rank():
		case item&1 != 0:
			p.reported = died
			p.evict(errReported)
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

// evict ends the link to a rank that is taken for dead.
func (p *Peer) evict(cause error) {
	p.evicted = true
	p.link.End(cause)
	p.engine.endTrial(p)
	p.engine.markDirty()
}

// Weigh returns what to believe of a failure that p reports, and of who saw it. A rank that is
// taken for dead, or is about to be, may be blaming those that it cannot hear, so the death that
// counts is its own. The cause is valid.
func (p *Peer) Weigh(cause errs.Cause, reporter int) (errs.Cause, int) {
	if cause.Death() && (p.evicted || p.blamesWrongly(&p.engine.peers[cause.Rank])) {
		return errs.CauseOf(&errs.PeerError{Rank: p.Rank, Err: errReported}), p.engine.Rank()
	}
	return cause, reporter
}

// blamesWrongly reports whether p has lost a rank that this one has not, by a fault that seems its own.
func (p *Peer) blamesWrongly(lost *Peer) bool {
	return lost.err == nil && !lost.evicted && (p.seceded && lost.remote || slices.Contains(p.cutOffBy, uint32(lost.Rank)))
}

// present reports whether p is another rank that has not gone, and is not about to be taken for dead.
func (p *Peer) present() bool { return p.err == nil && !p.evicted && p.Rank != p.engine.Rank() }

// ExpectDeaths says that the whole job is being ended, so that a death is no news. It takes the lock itself.
func (e *Engine) ExpectDeaths() {
	e.Lock()
	defer e.Unlock()
	e.expectsDeaths = true
}

func (e *Engine) deathLevel() slog.Level {
	if e.expectsDeaths {
		return slog.LevelInfo
	}
	return e.deathWarnings.Level()
}
