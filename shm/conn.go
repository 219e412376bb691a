package shm

import (
	"errors"
	"io"
	"net"
	"sync/atomic"
	"time"

	"github.com/weft/weft/internal/base/race"
	"github.com/weft/weft/internal/transport/ring"
)

// stream is the kind of connection that [Listen] gives. Each direction's body is one ring.
var stream = &connKind{
	magic:           segmentMagic,
	carries:         "a stream, for Dial",
	defaultCapacity: 64 << 10,
	backlog:         128,
	bodyBytes:       RingBytes,
}

var errWriteShut = errors.New("this end has been closed for writing")

// conn is a byte stream over two rings.
type conn struct {
	*endpoint

	inRing  *ring.Reader
	rest    []byte // of the record being read
	outRing *ring.Writer
	shut    atomic.Bool
}

// newConn takes over the endpoint, and closes it if it fails.
func newConn(e *endpoint) (net.Conn, error) {
	c := &conn{endpoint: e}
	var errIn, errOut error
	c.inRing, errIn = ring.NewReader(e.in.body)
	c.outRing, errOut = ring.NewWriter(e.out.body)
	if err := errors.Join(errIn, errOut); err != nil {
		return nil, errors.Join(err, e.close())
	}
	return c, nil
}

// stopErr returns why a call on one side must not go on, if it must not.
func (c *conn) stopErr(s *side) error {
	if c.closed.Load() {
		return net.ErrClosed
	}
	return s.deadline.err()
}

func (c *conn) Read(p []byte) (int, error) {
	c.in.mu.Lock()
	defer c.in.mu.Unlock()
	for {
		if err := c.stopErr(&c.in); err != nil || len(p) == 0 {
			return 0, c.wrap("read", err)
		}
		// The end is looked for first, since data may come just before it.
		gone := c.peerGone.Load()
		finished := c.in.flags.finished.Load() != 0
		switch n, err := c.take(p); {
		case n > 0:
			return n, nil
		case err != nil:
			return 0, c.wrap("read", err)
		case finished:
			return 0, io.EOF
		case gone && !c.closed.Load():
			return 0, c.wrap("read", errPeerDied)
		}
		c.in.await(&c.in.flags.readerAsleep, nil, func() bool {
			return c.inRing.Ready() || c.in.flags.finished.Load() != 0 || c.peerGone.Load() || c.stopErr(&c.in) != nil
		})
	}
}

// take copies what has arrived into p.
func (c *conn) take(p []byte) (n int, err error) {
	for n < len(p) {
		if len(c.rest) == 0 {
			c.rest, err = c.inRing.Next()
			if c.rest == nil {
				break
			}
			race.Acquire()
		}
		copied := copy(p[n:], c.rest)
		n, c.rest = n+copied, c.rest[copied:]
		if len(c.rest) == 0 && c.inRing.Held() >= int(c.inRing.Capacity()/8) {
			c.inRing.Release()
			c.wakePeer(&c.in.flags.writerAsleep)
		}
	}
	return n, err
}

func (c *conn) Write(p []byte) (n int, err error) {
	c.out.mu.Lock()
	defer c.out.mu.Unlock()
	for {
		if err := c.writeStopErr(); err != nil || n == len(p) {
			return n, c.wrap("write", err)
		}
		size := min(len(p)-n, c.outRing.MaxRecord())
		room := c.outRing.Reserve(size)
		if room == nil {
			c.out.await(&c.out.flags.writerAsleep, nil, func() bool { return c.writeStopErr() != nil || c.outRing.Reserve(size) != nil })
			continue
		}
		c.outRing.Fill(room, p[n:][:size])
		n += size
		race.Release()
		c.outRing.Commit()
		c.wakePeer(&c.out.flags.readerAsleep)
		if n == len(p) {
			return n, nil
		}
	}
}

func (c *conn) writeStopErr() error {
	switch err := c.stopErr(&c.out); {
	case err != nil:
		return err
	case c.shut.Load():
		return errWriteShut
	case !c.peerGone.Load():
		return nil
	case c.in.flags.finished.Load() != 0:
		return errPeerClosed
	}
	return errPeerDied
}

// CloseWrite ends the outgoing stream. The other end reads what has been written,
// and then io.EOF.
func (c *conn) CloseWrite() error {
	c.shut.Store(true)
	c.out.wakeLocal()
	c.out.mu.Lock()
	defer c.out.mu.Unlock()
	if c.closed.Load() {
		return c.wrap("close", net.ErrClosed)
	}
	c.out.flags.finished.Store(1)
	c.wakePeer(&c.out.flags.readerAsleep)
	return nil
}

// Close loses nothing that has been written, since the other end has it mapped.
func (c *conn) Close() error {
	if c.closed.Swap(true) {
		return c.wrap("close", net.ErrClosed)
	}
	for _, s := range []*side{&c.in, &c.out} {
		s.wakeLocal()
		s.mu.Lock() // no call touches the memory after this
		defer s.mu.Unlock()
		s.deadline.set(time.Time{}, s.wakeLocal)
	}
	return c.wrap("close", c.close())
}

func (c *conn) SetDeadline(t time.Time) error { return c.setDeadline(t, &c.in, &c.out) }

func (c *conn) SetReadDeadline(t time.Time) error { return c.setDeadline(t, &c.in) }

func (c *conn) SetWriteDeadline(t time.Time) error { return c.setDeadline(t, &c.out) }

func (c *conn) setDeadline(t time.Time, sides ...*side) error {
	if c.closed.Load() {
		return c.wrap("set", net.ErrClosed)
	}
	for _, s := range sides {
		s.deadline.set(t, s.wakeLocal)
	}
	return nil
}

func (c *conn) LocalAddr() net.Addr  { return c.addr }
func (c *conn) RemoteAddr() net.Addr { return c.addr }
