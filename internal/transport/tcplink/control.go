package tcplink

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/weft/weft/internal/base/errs"
	"github.com/weft/weft/internal/transport"
	"github.com/weft/weft/tcp"
)

// A signal is a frame outside the data stream: a verb (1) and a number (8).
type signal struct {
	verb verb
	n    uint64
}

type verb uint8

const (
	claimControl verb = iota + 1 // n is the caller's rank; opens a control connection
	claimData                    // n is the caller's rank; opens a data connection
	agree                        // the claim stands
	yield                        // the listener's own claim stands instead
	knock                        // read up to byte n, even if the program is busy
	heartbeat
	goodbye // this rank leaves, having sent n bytes; closing acknowledges them
	evict   // this rank has given the other up for dead
)

const signalBytes = 9

var errBadSignal = errors.New("malformed control frame")

func send(c *tcp.Conn, v verb, n uint64) error {
	return c.Send(binary.LittleEndian.AppendUint64([]byte{byte(v)}, n))
}

func receive(c *tcp.Conn) (signal, error) {
	frame, err := c.Receive(signalBytes)
	if err != nil {
		return signal{}, err
	}
	if len(frame) != signalBytes {
		return signal{}, nil // no verb is zero, so every reader rejects it
	}
	return signal{verb(frame[0]), binary.LittleEndian.Uint64(frame[1:])}, nil
}

// establish makes c the link's control connection. The link's mutex is held.
func (l *link) establish(c *tcp.Conn) {
	l.phase, l.address = established, c.NetConn().RemoteAddr().String()
	heard := new(atomic.Bool)
	l.mesh.running.Go(func() { l.readControl(c, heard) })
	l.mesh.running.Go(func() { l.writeControl(c, heard) })
}

// readControl reads the control connection until it ends.
func (l *link) readControl(c *tcp.Conn, heard *atomic.Bool) {
	for {
		s, err := receive(c)
		heard.Store(true)
		switch {
		case l.ctx.Err() != nil:
			return
		case err != nil:
			l.fail(transport.ErrLost)
			return
		case s.verb == heartbeat:
		case s.verb == knock || s.verb == goodbye:
			l.announce(s)
		case s.verb == evict:
			l.fail(transport.ErrEvicted)
			return
		default:
			l.fail(errBadSignal)
			return
		}
	}
}

func (l *link) announce(s signal) {
	l.mu.Lock()
	l.announced = max(l.announced, s.n)
	if s.verb == goodbye && l.endCause == nil {
		l.endCause = errs.ErrLeft
	}
	l.mu.Unlock()
	l.mesh.alert(l)
}

// beatsPerTimeout heartbeats must all go missing before a peer counts as silent.
const beatsPerTimeout = 8

// writeControl writes the control connection, keeps time for it, and closes it last.
func (l *link) writeControl(c *tcp.Conn, heard *atomic.Bool) {
	defer c.Close()
	defer context.AfterFunc(l.ctx, func() { _ = c.NetConn().SetWriteDeadline(time.Now().Add(lastDataTime)) })()
	timeout := l.mesh.cfg.Timeout
	var beats <-chan time.Time
	interval := shortest(timeout, l.peer.Timeout) / beatsPerTimeout
	if interval > 0 {
		ticker := time.NewTicker(interval)
		defer ticker.Stop()
		beats = ticker.C
	}
	// Failed writes need no handling here: the reader sees the same end.
	var knocked uint64
	var saidGoodbye bool
	// Silence is counted in this rank's own beats, not read off a clock, so a rank
	// that was itself suspended accuses nobody when it resumes.
	var silence time.Duration
	for {
		if n := l.knock.Load(); n != knocked {
			knocked = n
			_ = send(c, knock, n)
		}
		if n := l.goodbye.Load(); n != 0 && !saidGoodbye {
			saidGoodbye = true
			_ = send(c, goodbye, n-1)
		}
		select {
		case <-l.prompt:
		case <-beats:
			_ = send(c, heartbeat, 0)
			silence += interval
			if heard.Swap(false) {
				silence = 0
			} else if timeout > 0 && silence >= timeout {
				l.fail(fmt.Errorf("%w (%v)", transport.ErrSilent, timeout))
			}
		case <-l.ctx.Done():
			if cause := context.Cause(l.ctx); !errors.Is(cause, context.Canceled) && !errors.Is(cause, errs.ErrLeft) {
				_ = send(c, evict, 0)
			}
			return
		}
	}
}

// shortest returns the shorter of two time-outs, where zero is for ever.
func shortest(a, b time.Duration) time.Duration {
	if a == 0 || b == 0 {
		return max(a, b)
	}
	return min(a, b)
}
