package shm

import (
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/weft/weft/internal/base/race"
	"github.com/weft/weft/internal/transport/ring"
)

// A connection's segment holds two directions, the listener's outgoing one first. A direction
// is its flags, on cache lines of their own, and then its ring.
const flagsBytes = 128

type directionFlags struct {
	readerAsleep atomic.Uint32 // set by the reader, cleared by the writer as it rings
	writerAsleep atomic.Uint32 // the other way round
	finished     atomic.Uint32 // the writer has closed, and so did not die
}

func connBytes(capacity int) int { return 2 * (flagsBytes + RingBytes(capacity)) }

// direction returns one of a connection's directions. The cast puts atomic words in memory
// that Go did not allocate.
func direction(s *Segment, index int) (*directionFlags, []byte) {
	mem := s.Bytes()
	mem = mem[index*len(mem)/2:][:len(mem)/2]
	return (*directionFlags)(unsafe.Pointer(&mem[0])), mem[flagsBytes:]
}

var (
	errPeerDied   = errors.New("the other process ended without closing the connection")
	errPeerClosed = errors.New("the other end has closed the connection")
	errWriteShut  = errors.New("this end has been closed for writing")
)

// conn is a byte stream over two rings. Its socket carries no data: a byte on it
// wakes the other end, and its closing tells that the other end has gone.
type conn struct {
	socket  net.Conn
	segment *Segment
	addr    addr

	in     side
	inRing *ring.Reader
	rest   []byte // of the record being read

	out     side
	outRing *ring.Writer

	closed, shut, peerGone atomic.Bool
	watching               sync.WaitGroup
}

func newConn(socket net.Conn, segment *Segment, path string, outIndex int) (*conn, error) {
	c := &conn{socket: socket, segment: segment, addr: addr(path)}
	var in, out []byte
	c.in.flags, in = direction(segment, 1-outIndex)
	c.out.flags, out = direction(segment, outIndex)
	var errIn, errOut error
	c.inRing, errIn = ring.NewReader(in)
	c.outRing, errOut = ring.NewWriter(out)
	if err := errors.Join(errIn, errOut); err != nil {
		return nil, err
	}
	c.in.wake, c.out.wake = make(chan struct{}, 1), make(chan struct{}, 1)
	c.watching.Go(c.watch)
	return c, nil
}

func (c *conn) watch() {
	var rings [16]byte
	for !c.peerGone.Load() {
		if _, err := c.socket.Read(rings[:]); err != nil {
			c.peerGone.Store(true)
		}
		c.in.wakeLocal()
		c.out.wakeLocal()
	}
}

var oneRing = []byte{1}

// wakePeer wakes the other end if it has said that it sleeps. A full barrier comes
// first, so either that end's last look finds the change, or this finds the flag.
func (c *conn) wakePeer(asleep *atomic.Uint32) {
	if asleep.Load() != 0 && asleep.Swap(0) != 0 {
		_, _ = c.socket.Write(oneRing) // watch sees the same failure
	}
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
		c.in.await(&c.in.flags.readerAsleep, func() bool {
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
			c.out.await(&c.out.flags.writerAsleep, func() bool { return c.writeStopErr() != nil || c.outRing.Reserve(size) != nil })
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
	c.out.flags.finished.Store(1)
	err := c.socket.Close()
	c.watching.Wait()
	return c.wrap("close", errors.Join(err, c.segment.Close()))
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

func (c *conn) wrap(op string, err error) error { return c.addr.wrap(op, err) }

// addr is the path of a meeting point.
type addr string

func (a addr) Network() string { return "shm" }
func (a addr) String() string  { return string(a) }

func (a addr) wrap(op string, err error) error {
	if err == nil {
		return nil
	}
	return &net.OpError{Op: op, Net: a.Network(), Addr: a, Err: err}
}
