// Package tcplink links ranks through TCP.
//
// A link is two connections, opened on first use. The data connection carries
// frames, and is read only by whoever polls the engine, with no goroutine in
// between. The control connection is always listened to, by a goroutine of its
// own: it carries the knock that wakes a rank which is computing, heartbeats,
// and the goodbye that tells leaving from dying.
//
// The two make a session. If either breaks or stalls, another session is dialled, and the
// stream resumes where it stopped (resume.go). The link ends only when the peer is seen to have
// ended or the host ends it, which hears of lasting trouble (health.go).
//
// A link's fields belong either to the engine's lock or to its own mutex, which
// is taken second and never held while calling the host.
package tcplink

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"log/slog"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weft/weft/internal/base/cpu"
	"github.com/weft/weft/internal/base/redirect"
	"github.com/weft/weft/internal/base/throttle"
	"github.com/weft/weft/internal/bootstrap/network"
	"github.com/weft/weft/internal/transport"
	"github.com/weft/weft/tcp"
)

// The longest bodies. A Data frame bypasses every buffer, so it can be long.
const (
	frameBytes = 64 << 10
	dataBytes  = 1 << 20
)

// Config describes one rank's side of a Mesh.
type Config struct {
	Rank          int
	TLS           bool
	Secret, Job   []byte
	Timeout       time.Duration // how long a peer may be silent; 0 for ever
	FragmentBytes int           // zero selects the tuned size
	Logger        *slog.Logger
	Starved       network.Starved
	Detour        network.Detour
}

// Peer describes another rank.
type Peer struct {
	Addresses []string // best first
	Timeout   time.Duration
}

// Mesh is one rank's TCP links. It implements transport.Mesh.
type Mesh struct {
	cfg      Config
	limits   transport.Limits
	listener *tcp.Listener
	poller   poller
	host     transport.Host
	links    map[int]*link
	ctx      context.Context // ends at Close
	stop     context.CancelFunc
	running  sync.WaitGroup

	lagMeter cpu.LagMeter
	interval time.Duration
	beatsDue atomic.Int32 // since the links were last checked

	// Guarded by the engine's lock.
	up             []*link // those with a data connection to read
	ciphertext     []byte  // where encrypted sockets are read to
	polls          uint64  // each poll ends the bursts under way
	leaving        atomic.Bool
	resumeWarnings throttle.Warnings

	hasChanged atomic.Bool
	mu         sync.Mutex
	changed    []*link // those whose goroutines have news for the engine
	reviewed   []*link // the list before that, whose memory the next takes
}

// New makes a mesh that takes over a listener. It has no links until Add.
func New(listener net.Listener, cfg Config) (*Mesh, error) {
	m := &Mesh{cfg: cfg, links: map[int]*link{}, limits: transport.Limits{Frame: frameBytes, Data: dataBytes, Eager: frameBytes}}
	if n := min(cfg.FragmentBytes, frameBytes); n != 0 {
		m.limits = transport.Limits{Frame: n, Data: n, Eager: n}
	}
	ctx := context.Background()
	if cfg.TLS {
		ctx, listener, m.ciphertext = redirect.Want(ctx), redirect.Listener{Listener: listener}, make([]byte, ciphertextBytes)
	}
	var err error
	if m.listener, err = tcp.NewListener(listener, m.access(cfg.Rank)); err != nil {
		listener.Close()
		return nil, err
	}
	if m.poller, err = newPoller(m); err != nil {
		m.listener.Close()
		return nil, err
	}
	m.ctx, m.stop = context.WithCancel(ctx)
	return m, nil
}

// access returns the settings for connections to one rank's listener. Its
// secret is particular to that rank of this job, so an address that leads to
// any other listener fails the handshake.
func (m *Mesh) access(rank int) tcp.Config {
	mac := hmac.New(sha256.New, m.cfg.Secret)
	mac.Write(binary.LittleEndian.AppendUint32(slices.Clone(m.cfg.Job), uint32(rank)))
	return tcp.Config{Secret: mac.Sum(nil), TLS: m.cfg.TLS}
}

// Add makes a link to a rank, without connecting. It comes before Start.
func (m *Mesh) Add(rank int, peer Peer) {
	m.links[rank] = &link{mesh: m, rank: rank, peer: peer, stopDial: func() {}}
}

// Name returns "tcp".
func (m *Mesh) Name() string { return "tcp" }

// Link returns the link to a rank, if it has one.
func (m *Mesh) Link(rank int) transport.Link {
	if l := m.links[rank]; l != nil {
		return l
	}
	return nil
}

// Start begins to accept connections.
func (m *Mesh) Start(host transport.Host) {
	m.host = host
	m.poller.start()
	m.running.Go(m.accept)
	m.startBeating()
}

// Poll delivers what the sockets hold.
func (m *Mesh) Poll(int) (moved bool) {
	m.polls++
	for _, l := range m.poller.ready(m.up) {
		if l.receive() {
			moved = true
		}
	}
	if m.beatsDue.Load() != 0 {
		m.beatsDue.Store(0)
		m.checkLinks()
		moved = true
	}
	if m.hasChanged.Load() {
		m.mu.Lock()
		changed := m.changed
		m.changed, m.reviewed = m.reviewed[:0], changed
		for _, l := range changed {
			l.changed = false
		}
		m.hasChanged.Store(false)
		m.mu.Unlock()
		for _, l := range changed {
			l.review()
		}
		return true
	}
	return moved
}

// markChanged has the next Poll review a link.
func (m *Mesh) markChanged(l *link) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !l.changed {
		l.changed, m.changed = true, append(m.changed, l)
	}
	m.hasChanged.Store(true)
}

// alert is markChanged for a goroutine that does not hold the engine's lock.
func (m *Mesh) alert(l *link) {
	m.markChanged(l)
	m.host.Wake()
}

// Watch makes any traffic wake the host, or none. A socket cannot tell which
// frames are urgent, or what their topics are.
func (m *Mesh) Watch(interest transport.Interest, _ *transport.Filter) {
	if interest != 0 {
		for _, l := range m.up {
			l.watchRoom(l.blocked)
		}
	}
	m.poller.watch(interest != 0)
}

// Sleeping returns 0, since a socket does not show that.
func (m *Mesh) Sleeping() int { return 0 }

// Close closes every connection and waits for the mesh's goroutines.
func (m *Mesh) Close() {
	m.listener.Close()
	m.stop()
	for _, l := range m.links {
		l.close(nil)
	}
	m.running.Wait()
	m.poller.close()
}
