//go:build !windows && (!linux || weft_portable)

package bell

import (
	"context"
	"errors"
	"net"
	"os"
	"sync"
	"syscall"

	"github.com/weft/weft/internal/base/unixsock"
	"github.com/weft/weft/internal/bootstrap/network"
)

// A socket is found beside its segment, so its address only names its kind.
const socketAddress = "socket"

// Doorbell is a Unix socket. A named pipe would not do, since kqueue does not report its end.
type Doorbell struct {
	path      string
	listener  net.Listener
	remotes   []*Remote
	rung      func()
	listening chan struct{} // closed once rung is set
	closed    context.Context
	close     context.CancelFunc
	running   sync.WaitGroup
}

// Remote is a connection to a peer's doorbell.
type Remote struct {
	conn net.Conn
	raw  syscall.RawConn
	id   int
}

// New makes the doorbell that belongs with the file at the given path.
func New(beside string, starved network.Starved) (*Doorbell, error) {
	listener, err := unixsock.Bind(beside+suffix, 0o600)
	if err != nil {
		return nil, err
	}
	b := &Doorbell{path: beside + suffix, listener: listener, listening: make(chan struct{})}
	b.closed, b.close = context.WithCancel(context.Background())
	b.running.Go(func() { b.accept(starved) })
	return b, nil
}

// Address returns what a peer passes to Open.
func (b *Doorbell) Address() string { return socketAddress }

// Open returns a remote for the doorbell with the given address, which belongs with the
// file at the given path. Listen knows the remote by id.
func (b *Doorbell) Open(ctx context.Context, beside, address string, id int) (*Remote, error) {
	if address != socketAddress {
		return nil, errOtherKind
	}
	c, err := unixsock.Dial(ctx, beside+suffix)
	if err != nil {
		return nil, &os.PathError{Op: "dial", Path: beside + suffix, Err: err}
	}
	raw, err := c.(syscall.Conn).SyscallConn()
	if err != nil {
		c.Close()
		return nil, err
	}
	r := &Remote{conn: c, raw: raw, id: id}
	b.remotes = append(b.remotes, r)
	return r, nil
}

// Listen starts calling rung whenever the doorbell rings, and peerClosed once for
// each remote whose doorbell has closed. No more remotes may be opened.
func (b *Doorbell) Listen(rung func(), peerClosed func(id int)) {
	for _, r := range b.remotes {
		b.running.Go(func() {
			if err := b.drain(r.conn, func() {}); !errors.Is(err, net.ErrClosed) {
				peerClosed(r.id)
			}
		})
	}
	b.rung = rung
	close(b.listening)
}

// accept takes the peers' connections, which they open before Listen.
func (b *Doorbell) accept(starved network.Starved) {
	var shortage network.Shortage
	for {
		c, err := b.listener.Accept()
		switch lasting := shortage.Lasts(err); {
		case errors.Is(err, net.ErrClosed):
			return
		case lasting:
			starved.Tell(err)
		case err == nil:
			b.running.Go(func() {
				defer c.Close()
				select {
				case <-b.listening:
					_ = b.drain(c, b.rung) // this doorbell's own remote tells of the peer's end
				case <-b.closed.Done():
				}
			})
		}
	}
}

// drain reads from c until it or the doorbell is closed.
func (b *Doorbell) drain(c net.Conn, heard func()) error {
	defer context.AfterFunc(b.closed, func() { c.Close() })()
	var rings [256]byte
	for {
		if _, err := c.Read(rings[:]); err != nil {
			return err
		}
		heard()
	}
}

// Unlink removes the doorbell's name, once every peer has opened it.
func (b *Doorbell) Unlink() { _ = os.Remove(b.path) }

// Close closes the doorbell and waits for its callbacks to return.
func (b *Doorbell) Close() {
	b.Unlink()
	b.listener.Close()
	b.close()
	b.running.Wait()
}

var oneRing = []byte{1}

// Ring rings the doorbell, and never waits. It cannot usefully fail: a full socket is ringing
// already, and a broken one is reported as the peer's closing.
func (r *Remote) Ring() {
	_ = r.raw.Control(func(fd uintptr) { _, _ = syscall.Write(int(fd), oneRing) })
}

// Close drops the remote.
func (r *Remote) Close() { r.conn.Close() }
