package tcp

import (
	"container/list"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/weft/weft/internal/base/cpu"
)

// Callers that have proved nothing yet cost a goroutine and a descriptor each.
// These bound that cost. A newcomer displaces the oldest, so silent strangers
// cannot keep a real peer out.
const (
	maxUnproved   = 512
	handshakeTime = 10 * time.Second

	// loneCallerTime is how long the only one may keep the last descriptor.
	loneCallerTime = 500 * time.Millisecond
)

// Listener accepts connections from callers that know the secret. Handshakes
// run side by side, so a slow or silent caller delays nobody.
type Listener struct {
	listener  net.Listener
	cfg       Config
	tlsConfig func() (*tls.Config, error)
	proved    chan *Conn
	failed    chan error
	closed    chan struct{}
	once      sync.Once
	running   sync.WaitGroup

	mu       sync.Mutex
	unproved list.List // of net.Conn, oldest first
}

// Listen listens at a TCP address such as "127.0.0.1:0".
func Listen(address string, cfg Config) (*Listener, error) {
	if err := cfg.checkSecret(); err != nil {
		return nil, err
	}
	var lc net.ListenConfig
	lc.SetMultipathTCP(false) // its sockets are slower even when the caller does not use it
	inner, err := lc.Listen(context.Background(), "tcp", address)
	if err != nil {
		return nil, err
	}
	return NewListener(inner, cfg)
}

// NewListener is [Listen] on a listener that the caller has made, which it takes over.
func NewListener(inner net.Listener, cfg Config) (*Listener, error) {
	if err := cfg.checkSecret(); err != nil {
		return nil, err
	}
	l := &Listener{
		tlsConfig: sync.OnceValues(newServerConfig),
		listener:  inner,
		cfg:       cfg,
		proved:    make(chan *Conn),
		failed:    make(chan error),
		closed:    make(chan struct{}),
	}
	l.running.Go(l.admit)
	return l, nil
}

// Addr returns the address at which l listens.
func (l *Listener) Addr() net.Addr { return l.listener.Addr() }

// Accept returns the next connection whose handshake succeeded. After Close it
// returns net.ErrClosed. Any other error, such as a lack of descriptors, may
// pass, and Accept can be called again.
func (l *Listener) Accept() (*Conn, error) {
	select {
	case c := <-l.proved:
		return c, nil
	case err := <-l.failed:
		return nil, err
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

// Close stops listening and drops the callers that Accept has not returned.
func (l *Listener) Close() error {
	var err error
	l.once.Do(func() {
		close(l.closed)
		err = l.listener.Close()
	})
	l.running.Wait()
	return err
}

func (l *Listener) admit() {
	defer func() {
		for l.dropOldest(0) {
		}
	}()
	for {
		c, err := l.listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			l.handleAcceptError(err)
			continue
		}
		l.dropOldest(maxUnproved - 1)
		l.mu.Lock()
		place := l.unproved.PushBack(c)
		l.mu.Unlock()
		l.running.Go(func() { l.authenticate(c, place) })
	}
}

// handleAcceptError deals with a failed accept, which is nearly always for want of a
// descriptor: a stranger gives one up if there is any, or else Accept hears.
func (l *Listener) handleAcceptError(err error) {
	// A lone caller has just taken the last descriptor, and is most likely a peer.
	// Dropping it at once would drop it again on every try.
	for start := time.Now(); l.unprovedCount() == 1 && time.Since(start) < loneCallerTime; {
		select {
		case <-time.After(time.Millisecond):
		case <-l.closed:
			return
		}
		if l.unprovedCount() == 0 {
			return
		}
	}
	if l.dropOldest(0) {
		return
	}
	select {
	case l.failed <- err:
		time.Sleep(20 * time.Millisecond)
	case <-l.closed:
	}
}

func (l *Listener) unprovedCount() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.unproved.Len()
}

// dropOldest closes the oldest unproved caller if there are more than keep.
func (l *Listener) dropOldest(keep int) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.unproved.Len() <= keep {
		return false
	}
	l.unproved.Remove(l.unproved.Front()).(net.Conn).Close()
	return true
}

func (l *Listener) authenticate(c net.Conn, place *list.Element) {
	var secured net.Conn
	err := c.SetDeadline(time.Now().Add(handshakeTime + cpu.MaxLag()))
	if err == nil {
		secured, err = l.answer(c)
	}
	l.mu.Lock()
	l.unproved.Remove(place)
	l.mu.Unlock()
	if err == nil {
		err = c.SetDeadline(time.Time{}) // fails if c was displaced at the last moment
	}
	if err != nil {
		c.Close()
		_, mismatch := errors.AsType[*MismatchError](err)
		if l.cfg.Refused != nil && (mismatch || errors.Is(err, ErrSecret)) {
			l.cfg.Refused(c.RemoteAddr(), err)
		}
		return
	}
	select {
	case l.proved <- &Conn{conn: secured}:
	case <-l.closed:
		c.Close()
	}
}
