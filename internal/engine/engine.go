// Package engine moves frames between one rank and its peers, and hands each to
// the handler of its kind.
//
// No goroutine stands between a caller and a link. A caller that must wait polls
// the links itself (wait.go). When no caller is inside, the links wake the engine
// on a goroutine of their own, which does the same work (idle.go).
//
// One lock guards the engine, its links and all the layers above it. Every
// method needs it unless its comment says otherwise. Handlers run under it: they
// never block and never poll, and a reply that cannot go at once is queued.
package engine

import (
	"log/slog"
	"slices"
	"sync/atomic"

	"github.com/weft/weft/internal/base/clock"
	"github.com/weft/weft/internal/base/cpu"
	"github.com/weft/weft/internal/base/errs"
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
	Meshes     []transport.Mesh // each other rank is reached by the first that has a link to it
	Logger     *slog.Logger

	// Oversubscribed says that ranks outnumber this machine's processors.
	Oversubscribed bool
	// SharesProcess says that waiting depends on other goroutines of this process.
	SharesProcess bool
}

// Engine is one rank's connection to its job.
type Engine struct {
	mu       mutex
	wanting  atomic.Int32 // goroutines waiting for mu
	buffered atomic.Bool  // a link is holding frames back to merge them

	// Who is inside, and what they have left undone.
	polling      bool // a waiting caller is polling, though it may have lent the lock
	sleepers     int  // waiting callers that are parked
	unparking    int  // sleepers that have been woken and have yet to take the lock
	awaited      int  // completions that nobody is inside to wait for
	dirty        bool // a round of progress is due before leaving
	wakeOnUrgent bool // a peer has had to knock since a caller last polled
	armed        transport.Interest

	reserve     *waiter // a sleeper that may be unparked to poll
	knocks      int
	knocksSince clock.Time

	delivering bool
	leaving    bool
	closed     bool
	out        Header  // the frame being sent; here, it does not escape to the heap
	busy       []*Peer // those with something unsent or expected, or a pending knock
	meshes     []transport.Mesh
	self       loopback
	peers      []Peer
	handlers   [kinds]Handler
	layers     []Layer
	spare      *waiter

	cfg            Config
	lockSpins      int
	pollsPerTick   int
	interceptPolls int
	yields         cpu.YieldPolicy
	alarm          *alarm
	alarmAt        clock.Time
	lookedAt       clock.Time // when pending knocks were last looked at, if ranks outnumber processors

	departures
	changed  Signal // a link has come up, gone down or drained
	draining *Peer  // the one whose draining Close waits for
	finished chan struct{}
}

// New makes an engine that owns the given meshes. It is idle until Start, and
// needs no lock until then.
func New(cfg Config) (*Engine, error) {
	e := &Engine{cfg: cfg, meshes: cfg.Meshes, peers: make([]Peer, cfg.Size), pollsPerTick: fastPollsPerTick}
	var err error
	if e.alarm, err = newAlarm(e.wakeByAlarm); err != nil {
		return nil, err
	}
	e.mu.wakeup, e.lockSpins = make(chan bool, 1), lockSpins
	if cfg.Oversubscribed {
		e.lockSpins = 1
	}
	if !cfg.Oversubscribed && !cfg.SharesProcess {
		e.interceptPolls = interceptPolls
	}
	e.self.engine = e
	for rank := range e.peers {
		p := &e.peers[rank]
		p.engine, p.Rank, p.link, p.Transport = e, rank, &e.self, "self"
		for _, m := range cfg.Meshes {
			if link := m.Link(rank); link != nil {
				p.link, p.Transport = link, m.Name()
				break
			}
		}
		p.Limits, p.remote, p.Neighbour = p.link.Limits(), p.Transport == "tcp", p.Transport == "shm"
		p.lane, _ = p.link.(transport.Lane)
		if p.remote {
			e.pollsPerTick = slowPollsPerTick
		}
	}
	e.Handle(transport.Data, e.onData)
	e.Handle(kindDepartures, e.onDepartures)
	return e, nil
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
