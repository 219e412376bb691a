//go:build !linux || weft_portable

package bell

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"net"
	"net/netip"
	"strings"
	"sync"
	"time"

	"github.com/weft/weft/internal/bootstrap/network"
	"github.com/weft/weft/tcp"
)

// Doorbell is a loopback listener with a secret of its own. Every system has those,
// with no limit on a path's length to run into.
type Doorbell struct {
	listener  *tcp.Listener
	secret    string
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
	id   int
}

// New makes the doorbell that belongs with the file at the given path.
func New(_ string, policy network.Policy, starved network.Starved) (*Doorbell, error) {
	secret := rand.Text()
	inner, err := policy.ListenLocal()
	if err != nil {
		return nil, err
	}
	listener, err := tcp.NewListener(inner, tcp.Config{Secret: []byte(secret)})
	if err != nil {
		return nil, err
	}
	b := &Doorbell{listener: listener, secret: secret, listening: make(chan struct{})}
	b.closed, b.close = context.WithCancel(context.Background())
	b.running.Go(func() { b.accept(starved) })
	return b, nil
}

// Address returns what a peer passes to Open.
func (b *Doorbell) Address() string { return b.secret + "@" + b.listener.Addr().String() }

// Open returns a remote for the doorbell with the given address. Listen knows it by id.
func (b *Doorbell) Open(ctx context.Context, _, address string, id int) (*Remote, error) {
	secret, place, _ := strings.Cut(address, "@")
	if at, err := netip.ParseAddrPort(place); err != nil || !at.Addr().IsLoopback() {
		return nil, errOtherKind
	}
	c, err := dial(ctx, place, secret)
	if err != nil {
		return nil, err
	}
	r := &Remote{conn: c.NetConn(), id: id}
	b.remotes = append(b.remotes, r)
	return r, nil
}

// dial tries a few times if the handshake is cut short, as it is by a listener that lacks
// descriptors. The lack then either passes, or is reported there by its name.
func dial(ctx context.Context, place, secret string) (*tcp.Conn, error) {
	const tries, pause = 10, 20 * time.Millisecond
	for try := 1; ; try++ {
		c, err := tcp.Dial(ctx, place, tcp.Config{Secret: []byte(secret)})
		op, _ := errors.AsType[*net.OpError](err)
		if cut := errors.Is(err, io.EOF) || op != nil && op.Op != "dial"; !cut || try == tries || ctx.Err() != nil {
			return c, err
		}
		time.Sleep(pause)
	}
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
					_ = b.drain(c.NetConn(), b.rung) // this doorbell's own remote tells of the peer's end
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

// Unlink has no name to remove.
func (b *Doorbell) Unlink() {}

// Close closes the doorbell and waits for its callbacks to return.
func (b *Doorbell) Close() {
	b.listener.Close()
	b.close()
	b.running.Wait()
}

var oneRing = []byte{1}

// Ring rings the doorbell. A failure is reported as the peer's closing.
func (r *Remote) Ring() { _, _ = r.conn.Write(oneRing) }

// Close drops the remote.
func (r *Remote) Close() { r.conn.Close() }
