package shm

import (
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/weft/weft/internal/base/errs"
	"github.com/weft/weft/internal/transport/ring"
)

// A connection's segment holds two directions, the listener's outgoing one first. A direction
// is its flags, on cache lines of their own, and then a body that depends on the kind.
const flagsBytes = 128

type directionFlags struct {
	readerAsleep atomic.Uint32 // set by the reader, cleared by the writer as it rings
	writerAsleep atomic.Uint32 // the other way round
	finished     atomic.Uint32 // the writer has closed, and so did not die
}

// direction returns one of a connection's directions. The cast puts atomic words in memory
// that Go did not allocate.
func direction(s *Segment, index int) (*directionFlags, []byte) {
	mem := s.Bytes()
	mem = mem[index*(len(mem)/2):][:len(mem)/2]
	return (*directionFlags)(unsafe.Pointer(&mem[0])), mem[flagsBytes:]
}

// A connKind is what listening and dialling must know about streams or messages.
type connKind struct {
	magic           string // opens the greeting
	carries         string // for a caller of the other kind
	defaultCapacity int
	backlog         int // how many callers may be set up, or waiting for Accept, at a time
	bodyBytes       func(capacity int) int
}

func (k *connKind) segmentBytes(capacity int) int { return 2 * (flagsBytes + k.bodyBytes(capacity)) }

// capacityOf undoes segmentBytes, if any valid capacity gives that size.
func (k *connKind) capacityOf(size int) (capacity int, ok bool) {
	for capacity = ring.MinCapacity; ring.ValidCapacity(capacity); capacity *= 2 {
		if k.segmentBytes(capacity) == size {
			return capacity, true
		}
	}
	return 0, false
}

var (
	errPeerDied   = errors.New("the other process ended without closing the connection")
	errPeerClosed = errs.Describe(io.ErrClosedPipe, "the other end has closed the connection")
)

// An endpoint is one end of a connection of either kind. Its socket carries no data: a byte
// on it wakes the other end, and its closing tells that the other end has gone.
type endpoint struct {
	socket   net.Conn
	segment  *Segment
	capacity int
	addr     addr
	in, out  side

	closed, peerGone atomic.Bool
	watching         sync.WaitGroup
}

func newEndpoint(socket net.Conn, segment *Segment, capacity int, at addr, outIndex int) *endpoint {
	e := &endpoint{socket: socket, segment: segment, capacity: capacity, addr: at}
	e.in.flags, e.in.body = direction(segment, 1-outIndex)
	e.out.flags, e.out.body = direction(segment, outIndex)
	e.in.wake, e.out.wake = make(chan struct{}, 1), make(chan struct{}, 1)
	e.watching.Go(e.watch)
	return e
}

func (e *endpoint) watch() {
	var rings [16]byte
	for !e.peerGone.Load() {
		if _, err := e.socket.Read(rings[:]); err != nil {
			e.peerGone.Store(true)
		}
		e.in.wakeLocal()
		e.out.wakeLocal()
	}
}

var oneRing = []byte{1}

// wakePeer wakes the other end if it has said that it sleeps. A full barrier comes
// first, so either that end's last look finds the change, or this finds the flag.
func (e *endpoint) wakePeer(asleep *atomic.Uint32) {
	if asleep.Load() != 0 && asleep.Swap(0) != 0 {
		_, _ = e.socket.Write(oneRing) // watch sees the same failure
	}
}

// hangUp tells the other end that this one has closed, and wakes this end's sleeping calls.
func (e *endpoint) hangUp() error {
	e.out.flags.finished.Store(1)
	err := e.socket.Close()
	e.watching.Wait()
	return err
}

// close hangs up and unmaps the segment, which nothing may be using.
func (e *endpoint) close() error { return errors.Join(e.hangUp(), e.segment.Close()) }

func (e *endpoint) wrap(op string, err error) error { return e.addr.wrap(op, err) }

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
