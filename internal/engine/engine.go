// Package engine moves frames between one rank and its peers, and hands each to
// the handler of its kind.
//
// No goroutine stands between a caller and a link. Of the callers that wait (wait.go),
// one polls the links itself (spin.go) and the others are parked (park.go). When none
// polls, the links wake the engine on a goroutine of their own, which does the same
// work (idle.go).
//
// One lock guards the engine, its links and all the layers above it. Every
// method needs it unless its comment says otherwise. Handlers run under it: they
// never block and never poll, and a reply that cannot go at once is queued.
package engine

import (
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/weft/weft/internal/base/cpu"
	"github.com/weft/weft/internal/base/errs"
	"github.com/weft/weft/internal/base/throttle"
	"github.com/weft/weft/internal/transport"
)

// Header opens every frame.
type Header = transport.Header

// A Handler acts on a frame, which is valid during the call. An error means that
// the frame is malformed, and ends the link to its sender.
type Handler func(from *Peer, h *Header, body []byte) error

// A Layer is a protocol built on the engine.
type Layer interface {
	// PeerGone fails whatever needs a peer that has just died or left.
	PeerGone(p *Peer)
	// Closing fails everything pending. No handler of the layer runs afterwards.
	Closing()
	// Describe says what is pending.
	Describe(d *Description)
}

// Config describes a rank's place in its job.
type Config struct {
	Rank, Size int
	Meshes     []transport.Mesh // at most one in shared memory, and one other
	Logger     *slog.Logger

	Spin       Spin
	Processors cpu.Share
	// SharesProcess says that waiting depends on other goroutines of this process.
	SharesProcess bool
}

// Engine is one rank's connection to its job.
type Engine struct {
	mu        mutex
	wanting   atomic.Int32 // goroutines waiting for mu
	buffered  atomic.Bool  // a link is holding frames back to merge them
	contended atomic.Bool  // others want this rank's processor

	chores     bool // Unlock has something to see to: the engine is dirty, a peer is busy, the task is due, or waiters have changed
	dirty      bool // a thorough round of progress is due
	woken      bool // and a wake-up has asked for it
	thorough   bool // this round is one
	delivering bool
	leaving    bool
	closed     bool
	sent       uint32  // counts the frames that callers have sent
	busy       []*Peer // those with something unsent or expected, or a pending knock
	rings      transport.InlineMesh
	network    network
	self       loopback
	peers      []Peer
	neighbours int // how many of those share memory with this rank
	handlers   [kinds]Handler
	out        Header // the frame being sent; here, it does not escape to the heap

	spinning
	wakeUps
	waiters
	tasks
	waits waitLog

	cfg    Config
	layers []Layer
	departures
	suspicions
	changed  Signal // a link has come up, gone down or drained
	draining *Peer  // the one whose draining Close waits for
	finished chan struct{}

	listening     *time.Timer // calls lookAtPeers
	deathWarnings throttle.Warnings
	expectsDeaths bool
}

// New makes an engine that owns the given meshes. It is idle until Start, and
// needs no lock until then.
func New(cfg Config) (*Engine, error) {
	e := &Engine{cfg: cfg, peers: make([]Peer, cfg.Size)}
	var err error
	if e.alarm, err = newAlarm(e.wakeByAlarm); err != nil {
		return nil, err
	}
	e.mu.wakeup, e.self.engine, e.spinLimit.Duration = make(chan bool, 1), e, maxSpinTime
	e.yields = cpu.NewYieldPolicy(cfg.Processors.Oversubscribed(0))
	e.setPace(false) // until a yield has shown otherwise
	for rank := range e.peers {
		e.peers[rank] = e.newPeer(rank)
	}
	e.Handle(transport.Data, e.onData)
	e.Handle(kindDepartures, e.onDepartures)
	e.Handle(kindProbe, e.onProbe)
	return e, nil
}

func (e *Engine) newPeer(rank int) Peer {
	p := Peer{Rank: rank, Transport: "self", Limits: e.self.Limits(), engine: e, link: &e.self}
	for _, m := range e.cfg.Meshes {
		link := m.Link(rank)
		if link == nil {
			continue
		}
		p.link, p.Transport, p.Limits = link, m.Name(), link.Limits()
		p.Neighbour, p.remote = p.Limits.SharedMemory, !p.Limits.SharedMemory
		if p.remote {
			e.network.mesh = m
			p.borrower, _ = link.(transport.Borrower)
		} else {
			p.inline, e.rings = link.(transport.Inline), m.(transport.InlineMesh)
			p.interest = p.inline.Interest()
			e.neighbours++
		}
		break
	}
	return p
}

// Handle sets the handler for a kind of frame. It comes before Start.
func (e *Engine) Handle(kind transport.Kind, h Handler) { e.handlers[kind] = h }

// Join adds a layer. It comes before Start.
func (e *Engine) Join(l Layer) { e.layers = append(e.layers, l) }

// LayerOf returns the engine's layer of type L, which must exist. It needs no lock.
func LayerOf[L Layer](e *Engine) L {
	i := slices.IndexFunc(e.layers, func(l Layer) bool { _, ok := l.(L); return ok })
	return e.layers[i].(L)
}

// Rank returns this rank's number in the world. It needs no lock.
func (e *Engine) Rank() int { return e.cfg.Rank }

// Size returns the number of ranks in the world. It needs no lock.
func (e *Engine) Size() int { return len(e.peers) }

// Peer returns the record of a world rank, which may be this one. It needs no lock.
func (e *Engine) Peer(rank int) *Peer { return &e.peers[rank] }

// Logger returns the job's logger. It needs no lock.
func (e *Engine) Logger() *slog.Logger { return e.cfg.Logger }

// Err returns errs.ErrClosed once Close has begun.
func (e *Engine) Err() error {
	if e.finished != nil {
		return errs.ErrClosed
	}
	return nil
}
