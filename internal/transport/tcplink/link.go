package tcplink

import (
	"cmp"
	"context"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weft/weft/internal/base/errs"
	"github.com/weft/weft/internal/transport"
)

// lastDataTime is how long a link that must end waits for its peer's last frames.
const lastDataTime = 250 * time.Millisecond

// phase is how far a link has come with its latest session.
type phase uint8

const (
	idle        phase = iota
	dialling          // this end is looking for the peer
	claiming          // this end has asked the peer to use its control connection
	established       // both ends have agreed on a control connection
	closed
)

// link is the stream to one peer.
type link struct {
	mesh *Mesh
	rank int
	peer Peer

	// Guarded by the engine's lock.
	opened   bool
	wasUp    bool
	expected uint64 // the peer has announced this many bytes
	leaves   bool   // and that it leaves once they have arrived
	ending   bool   // there is an endCause
	connection
	writer
	reader
	health

	control atomic.Pointer[control] // nil if it is broken; the mutex guards changes
	knock   atomic.Uint64           // the count of bytes that the peer should read
	goodbye atomic.Uint64           // one more than the count of all bytes sent, once leaving
	heard   atomic.Bool             // a signal has come since the link was last well
	heardAt atomic.Int64            // when the last did, in Unix nanoseconds
	peerLag atomic.Int64            // from its last heartbeat
	muted   atomic.Bool
	changed bool // it is in the mesh's list of that name, whose mutex guards this

	mu          sync.Mutex
	phase       phase
	ctx         context.Context // ends when the link closes; nil while idle
	cancel      context.CancelCauseFunc
	session     uint32 // the latest; they count from 1
	address     string
	hasData     bool     // that session has had its data connection
	arrived     net.Conn // which the engine has yet to take up
	arrivedFor  uint32
	announced   uint64 // the largest count in a knock or goodbye from the peer
	saidGoodbye bool
	endCause    error // why the link must end
	overdue     bool  // it must end without waiting for data

	// Of the dialling since the latest session began.
	stopDial   context.CancelFunc
	dialledAt  time.Time
	dialErr    error
	hungUp     bool // the peer has closed its control connection, as a process does that ends
	refusedFor time.Duration
	reportDue  bool
}

func (l *link) Limits() transport.Limits { return l.mesh.limits }

func (l *link) Open() {
	if l.opened {
		return
	}
	l.opened = true
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.phase == idle && l.endCause == nil {
		l.leaveIdle()
		l.startDial(0)
	}
}

func (l *link) leaveIdle() { l.ctx, l.cancel = context.WithCancelCause(l.mesh.ctx) }

// Health implements transport.Networked.
func (l *link) Health() transport.Health {
	l.mu.Lock()
	defer l.mu.Unlock()
	h := transport.Health{Address: l.address, Reconnections: l.reconnections}
	if at := l.heardAt.Load(); at != 0 {
		h.Heard = time.Unix(0, at)
	}
	return h
}

func (l *link) Engaged() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.phase == claiming || l.phase != closed && l.session > 0
}

func (l *link) Goodbye() bool {
	l.mesh.leaving.Store(true)
	l.goodbye.Store(l.end + 1)
	l.promptWriter()
	return l.Engaged()
}

// fail is End for a goroutine that does not hold the engine's lock.
func (l *link) fail(cause error) {
	l.End(cause)
	l.mesh.host.Wake()
}

// End records why the link must end. The first cause stands.
func (l *link) End(cause error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.endCause != nil {
		return
	}
	l.endCause, l.overdue = cause, l.session == 0
	l.stopDial()
	l.mesh.markChanged(l)
	if l.overdue {
		return
	}
	l.mesh.running.Go(func() {
		if pause(l.ctx, lastDataTime) {
			l.mu.Lock()
			l.overdue = true
			l.mu.Unlock()
			l.mesh.alert(l)
		}
	})
}

func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// review acts, under the engine's lock, on what the link's goroutines have learned.
func (l *link) review() {
	l.mu.Lock()
	phase, arrived, session, endCause, overdue, reportDue := l.phase, l.arrived, l.arrivedFor, l.endCause, l.overdue, l.reportDue
	l.arrived, l.reportDue, l.expected, l.leaves = nil, false, l.announced, l.saidGoodbye
	l.mu.Unlock()
	if phase == closed {
		return
	}
	l.opened, l.ending = phase != idle, endCause != nil
	if arrived != nil && l.ending {
		arrived.Close()
	} else if arrived != nil {
		if err := l.takeUp(arrived, session); err != nil {
			l.mesh.tellShortage(err)
			l.down(err)
			return
		}
	}
	for i := 0; i < maxLastReads && overdue && l.receive(); i++ {
	}
	switch {
	case l.malformed != nil:
		l.down(l.malformed)
	case l.leaves && l.received >= l.expected:
		l.down(errs.ErrLeft)
	case l.ending && (l.socket == nil || overdue):
		l.down(endCause)
	case reportDue && !l.ending:
		l.report()
		fallthrough
	default:
		l.mesh.host.StateChanged(l.rank)
	}
}

// maxLastReads bounds the draining of an evicted peer that keeps sending.
const maxLastReads = 1024

func (l *link) down(cause error) {
	l.mesh.host.Down(l.rank, cause)
	l.close(cause)
}

// close ends both connections. The control writer tells a peer that may still be running why.
func (l *link) close(cause error) {
	l.mu.Lock()
	if l.phase != idle && l.phase != closed {
		l.cancel(cause)
	}
	if l.arrived != nil {
		l.arrived.Close()
	}
	l.phase, l.arrived, l.endCause = closed, nil, cmp.Or(cause, context.Canceled)
	l.control.Store(nil)
	l.mu.Unlock()
	l.dropSocket()
	l.ending, l.writer, l.reader = true, writer{}, reader{}
}
