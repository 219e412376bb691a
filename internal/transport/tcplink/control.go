package tcplink

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"sync"
	"syscall"
	"time"

	"github.com/weft/weft/internal/transport"
	"github.com/weft/weft/tcp"
)

// A control is a session's control connection.
type control struct {
	conn   *tcp.Conn
	prompt chan struct{} // tells its writer to look again
	stop   context.CancelFunc

	writing sync.Mutex
	frame   signalFrame // a heartbeat must not wait for the garbage collector
	reset   bool        // a write has met that, so the reader will see a plain end
}

// establish begins a session whose control connection is conn. The link's mutex is held.
func (l *link) establish(conn *tcp.Conn, session uint32) {
	l.phase, l.session, l.address = established, session, conn.NetConn().RemoteAddr().String()
	l.hasData, l.hungUp, l.refusedFor, l.dialErr = false, false, 0, nil
	ctx, stop := context.WithCancel(l.ctx)
	c := &control{conn: conn, prompt: make(chan struct{}, 1), stop: stop}
	if old := l.control.Swap(c); old != nil {
		old.abort()
	}
	l.hear()
	l.mesh.markChanged(l)
	l.mesh.running.Go(func() { l.readControl(c) })
	l.mesh.running.Go(func() { l.writeControl(ctx, c) })
}

// write sends a signal. A failure is left to the reader, which sees the same end. The
// caller holds c.writing.
func (c *control) write(s signal) {
	_, err := c.conn.NetConn().Write(s.append(binary.LittleEndian.AppendUint32(c.frame[:0], signalBytes)))
	c.reset = c.reset || errors.Is(err, syscall.ECONNRESET)
}

func (c *control) send(s signal) {
	c.writing.Lock()
	defer c.writing.Unlock()
	c.write(s)
}

func (c *control) abort() {
	abort(c.conn)
	c.stop()
}

// abort resets a connection. A plain close is kept for the end of a rank, of which it is evidence.
func abort(c *tcp.Conn) {
	plain, _ := layersOf(c.NetConn())
	if plain == nil {
		c.Close()
		return
	}
	_ = plain.SetLinger(0) // fails only if it has ended already
	plain.Close()
}

// readControl reads a control connection until it ends.
func (l *link) readControl(c *control) {
	for frame := new(signalFrame); ; {
		s, err := frame.receive(c.conn)
		switch {
		case l.ctx.Err() != nil:
			return
		case err != nil:
			l.breakControl(c, errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF))
			return
		case s.verb == heartbeat:
			l.peerLag.Store(int64(transport.StatedLag(s.n)))
		case s.verb == knock || s.verb == goodbye:
			l.announce(s)
		default:
			l.fail(l.mesh.causeOf(s.verb))
			return
		}
		l.hear()
	}
}

// breakControl follows the end of a control connection, which its peer may have closed.
func (l *link) breakControl(c *control, closed bool) {
	c.abort()
	c.writing.Lock()
	closed = closed && !c.reset
	c.writing.Unlock()
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.control.CompareAndSwap(c, nil) {
		l.hungUp = closed
		l.redial(0)
	}
}

func (l *link) announce(s signal) {
	l.mu.Lock()
	l.announced, l.saidGoodbye = max(l.announced, s.n), l.saidGoodbye || s.verb == goodbye
	l.mu.Unlock()
	l.mesh.alert(l)
}

func (l *link) promptWriter() {
	if c := l.control.Load(); c != nil {
		select {
		case c.prompt <- struct{}{}:
		default:
		}
	}
}

// writeControl says the latest knock and the goodbye, which an earlier session may have lost,
// and has the link's last word.
func (l *link) writeControl(ctx context.Context, c *control) {
	defer c.conn.Close()
	defer context.AfterFunc(ctx, func() { _ = c.conn.NetConn().SetWriteDeadline(time.Now().Add(lastDataTime)) })()
	var knocked uint64
	var saidGoodbye bool
	for {
		if n := l.knock.Load(); n != knocked {
			knocked = n
			c.send(signal{knock, n})
		}
		if n := l.goodbye.Load(); n != 0 && !saidGoodbye {
			saidGoodbye = true
			c.send(signal{goodbye, n - 1})
		}
		select {
		case <-c.prompt:
		case <-ctx.Done():
			if cause := context.Cause(ctx); !errors.Is(cause, context.Canceled) {
				c.send(lastWord(cause))
			}
			return
		}
	}
}
