package tcplink

import (
	"context"
	"errors"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weft/weft/internal/base/errs"
	"github.com/weft/weft/internal/transport"
)

// A link's two connections end separately, and each waits a little for the other.
const (
	lastDataTime    = 250 * time.Millisecond // for a dead peer's last frames
	lastControlTime = time.Second            // for the word on why the data ended
)

// phase is how far a link has come.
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
	socket    socket // nil until the data connection is up, and after it ends
	opened    bool
	broken    bool   // the data connection has ended
	expected  uint64 // the peer has announced this many bytes
	ending    bool   // there is an endCause
	leftAfter bool   // and it is that the peer leaves once the expected bytes have arrived
	forRoom   bool   // the poller reports when the socket has room
	writer
	reader

	// What the control connection's writer has to say.
	knock   atomic.Uint64 // the count of bytes that the peer should read
	goodbye atomic.Uint64 // one more than the count of all bytes sent, once leaving

	mu        sync.Mutex
	phase     phase
	ctx       context.Context // ends when the link closes; nil while idle
	cancel    context.CancelCauseFunc
	stopDial  context.CancelFunc
	prompt    chan struct{} // tells the control writer to look again
	arrived   net.Conn      // a data connection that the engine has yet to take up
	address   string
	hasData   bool
	announced uint64 // the largest count in a knock or goodbye from the peer
	endCause  error  // why the link must end
	overdue   bool   // the link must end without waiting for data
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
		l.begin()
		l.phase = dialling
		ctx, cancel := context.WithCancel(l.ctx)
		l.stopDial = cancel
		l.mesh.running.Go(func() { l.dial(ctx) })
	}
}

// begin readies a link that leaves the idle phase.
func (l *link) begin() {
	l.ctx, l.cancel = context.WithCancelCause(l.mesh.ctx)
	l.prompt = make(chan struct{}, 1)
}

func (l *link) Address() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.address
}

func (l *link) Engaged() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.phase == claiming || l.phase == established
}

func (l *link) Goodbye() bool {
	l.mesh.leaving.Store(true)
	l.goodbye.Store(l.sent + 1)
	if !l.Engaged() {
		return false
	}
	l.promptWriter()
	return true
}

func (l *link) promptWriter() {
	select {
	case l.prompt <- struct{}{}:
	default:
	}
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
	if l.endCause == nil {
		l.endCause = cause
	}
	if l.phase != established {
		l.overdue = true
	} else {
		l.after(lastDataTime, func() {
			l.mu.Lock()
			l.overdue = true
			l.mu.Unlock()
			l.mesh.alert(l)
		})
	}
	l.mesh.markChanged(l)
}

// after calls f in a while, unless the link has closed by then.
func (l *link) after(d time.Duration, f func()) {
	l.mesh.running.Go(func() {
		if pause(l.ctx, d) {
			f()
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
	phase, arrived, endCause, overdue := l.phase, l.arrived, l.endCause, l.overdue
	l.arrived, l.expected = nil, l.announced
	l.mu.Unlock()
	if phase == closed {
		return
	}
	if arrived != nil {
		if err := l.takeUp(arrived); err != nil {
			l.down(err)
			return
		}
	}
	l.ending, l.leftAfter = endCause != nil, errors.Is(endCause, errs.ErrLeft)
	for i := 0; i < maxLastReads && overdue && l.socket != nil && l.receive(); i++ {
	}
	switch {
	case l.malformed != nil:
		l.down(l.malformed)
	case l.leftAfter && l.received >= l.expected:
		l.down(endCause)
	case l.leftAfter && (l.broken || overdue):
		l.down(transport.ErrLost)
	case l.ending && (l.broken || overdue):
		l.down(endCause)
	case l.ending || l.received < l.expected:
		l.mesh.host.StateChanged(l.rank)
	}
}

// maxLastReads bounds the draining of an evicted peer that keeps sending.
const maxLastReads = 1024

func (l *link) takeUp(c net.Conn) (err error) {
	if l.socket, err = l.mesh.poller.adopt(c, l); err != nil {
		return err
	}
	l.opened = true
	l.mesh.up = append(l.mesh.up, l)
	l.mesh.host.Up(l.rank)
	return nil
}

// breakData notes that the data connection has ended. The control connection
// says why, so this alone evicts nobody for a while.
func (l *link) breakData() {
	l.dropSocket()
	l.broken = true
	l.mesh.markChanged(l)
	l.after(lastControlTime, func() { l.fail(transport.ErrLost) })
}

func (l *link) dropSocket() {
	if l.socket != nil {
		l.socket.close()
		l.socket = nil
		// Poll may be ranging over the old list.
		l.mesh.up = slices.DeleteFunc(slices.Clone(l.mesh.up), func(u *link) bool { return u == l })
	}
}

func (l *link) down(cause error) {
	l.mesh.host.Down(l.rank, cause)
	l.close(cause)
}

// close ends both connections. The control writer tells a peer that may still
// be running that it has been given up.
func (l *link) close(cause error) {
	l.mu.Lock()
	if l.phase != idle && l.phase != closed {
		l.cancel(cause)
	}
	if l.arrived != nil {
		l.arrived.Close()
	}
	l.phase, l.arrived = closed, nil
	l.mu.Unlock()
	l.dropSocket()
	l.writer, l.reader = writer{}, reader{}
}

func (l *link) watchRoom(on bool) {
	if l.forRoom != on && l.socket != nil {
		l.forRoom = on
		l.socket.watchRoom(on)
	}
}
