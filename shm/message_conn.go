package shm

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
)

// MessageConn carries messages between two processes, both ways, without copying them.
// The sender borrows a [Slot] of shared memory, fills it and sends it. The receiver reads
// the same memory as a [Message], and releases it for the sender to borrow again.
//
// Messages arrive in the order in which they are sent. Several slots and messages may be
// held at once, and be sent or released in any order. Every call is safe from any goroutine.
// A context bounds only waiting: a call that need not wait succeeds with one that has ended,
// though being behind another goroutine's call is waiting too. A call that gives up loses nothing.
//
// If the other end writes nonsense over the connection's records, calls fail from then on
// with [ErrCorrupt]. Nothing stops it from changing a message that it has sent, so copy
// whatever must stay as it was checked.
type MessageConn struct {
	*endpoint

	// pins counts what needs the segment mapped: the connection until Close, each call
	// of Borrow or Receive, and each slot or message that the program holds.
	pins atomic.Int32

	borrowing, receiving turn // taken before mu

	mu      sync.Mutex // never held while waiting
	outbox  outbox
	inbox   inbox
	serial  uint64 // of the latest handle
	corrupt error
}

// newMessageConn takes over the endpoint, and closes it if it fails.
func newMessageConn(e *endpoint) (*MessageConn, error) {
	c := &MessageConn{endpoint: e, borrowing: make(turn, 1), receiving: make(turn, 1)}
	if err := errors.Join(c.outbox.init(e.out.body, e.capacity), c.inbox.init(e.in.body, e.capacity)); err != nil {
		return nil, errors.Join(err, e.close())
	}
	c.pins.Store(1)
	return c, nil
}

// Capacity returns the size of each direction's buffer, which is also the length of the
// longest slot. The listener chooses it, by [ListenConfig.Capacity].
func (c *MessageConn) Capacity() int {
	if c.isZero() {
		return 0
	}
	return c.capacity
}

var errZero = fmt.Errorf("shm: a nil or zero connection or listener: %w", net.ErrClosed)

func (c *MessageConn) isZero() bool { return c == nil || c.endpoint == nil }

// Close ends the connection, and makes waiting and later calls fail with [net.ErrClosed].
// The other end still receives all that has been sent.
//
// Slots and messages that the program holds stay valid, and must still be released: the
// connection's memory is unmapped with the last of them.
func (c *MessageConn) Close() error {
	if c.isZero() {
		return errZero
	}
	c.mu.Lock() // so that a Send either fails, or comes before the other end's io.EOF
	again := c.closed.Swap(true)
	c.mu.Unlock()
	if again {
		return c.wrap("close", net.ErrClosed)
	}
	return c.wrap("close", errors.Join(c.hangUp(), c.unpin()))
}

// pin keeps the segment mapped until unpin, unless it is too late.
func (c *MessageConn) pin() bool {
	for n := c.pins.Load(); n > 0; n = c.pins.Load() {
		if c.pins.CompareAndSwap(n, n+1) {
			return true
		}
	}
	return false
}

func (c *MessageConn) unpin() error {
	if c.pins.Add(-1) > 0 {
		return nil
	}
	return c.segment.Close()
}

// acquire runs the waiting part of Borrow or Receive in its turn, with the segment pinned.
// The pin passes to the handle.
func (c *MessageConn) acquire(ctx context.Context, t turn, wait func() (handle, error)) (handle, error) {
	if err := t.take(ctx); err != nil {
		return handle{}, err
	}
	defer t.pass()
	if !c.pin() {
		return handle{}, net.ErrClosed
	}
	h, err := wait()
	if err != nil {
		_ = c.unpin() // the call's own error says more
	}
	return h, err
}

// localErr returns why this end can do no more, if it cannot. The caller holds mu.
func (c *MessageConn) localErr() error {
	if c.closed.Load() {
		return net.ErrClosed
	}
	return c.corrupt
}

// peerErr returns why the other end will do no more, if it will not. This end's Close looks
// like a death here, so localErr comes first.
func (c *MessageConn) peerErr() error {
	gone := c.peerGone.Load() // first, since an end that closes says so before it goes
	switch {
	case c.in.flags.finished.Load() != 0:
		return errPeerClosed
	case gone:
		return errPeerDied
	}
	return nil
}

// fail records that the other end has broken the rules, and wakes the calls that wait
// for it. The caller holds mu.
func (c *MessageConn) fail(err error) error {
	c.corrupt = err
	c.in.wakeLocal()
	c.out.wakeLocal()
	return err
}

// A turn lets one call at a time wait on a side, in the order in which they came.
type turn chan struct{}

func (t turn) take(ctx context.Context) error {
	select {
	case t <- struct{}{}:
		return nil
	default:
	}
	select {
	case t <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (t turn) pass() { <-t }

var errNotHeld = errors.New("shm: the slot or message is not held: it has been sent or released, or is the zero value")

// A slotState is what one end knows about a slot number.
type slotState struct {
	serial uint64 // of the handle by which the program holds it, or zero
	at     extent // the bytes that the program sees
	sent   bool   // and not yet released by the other end
}

// A handle is the program's hold on a slot. Its serial tells it from later holds on the same
// number, so that a stale copy cannot send or release another's bytes.
type handle struct {
	conn   *MessageConn
	state  *slotState
	serial uint64
	number uint32
}

// hold makes a handle. The caller holds mu.
func (c *MessageConn) hold(states []slotState, number uint32, at extent) handle {
	c.serial++
	states[number] = slotState{serial: c.serial, at: at}
	return handle{c, &states[number], c.serial, number}
}

// lock takes mu, if the handle is still held.
func (h handle) lock() bool {
	if h.conn == nil {
		return false
	}
	h.conn.mu.Lock()
	if h.state.serial != h.serial {
		h.conn.mu.Unlock()
		return false
	}
	return true
}

// in returns the slot's part of its buffer.
func (s *slotState) in(buffer []byte) []byte { return buffer[s.at.offset:s.at.end():s.at.end()] }
