package tcplink

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"

	"github.com/weft/weft/internal/bootstrap/network"
	"github.com/weft/weft/tcp"
)

// accept serves callers. After a lasting shortage of descriptors it gives up the peers
// that are not connected. It cannot tell which of them is calling, and would otherwise
// wait for that one's message for ever.
func (m *Mesh) accept() {
	warned := false
	var shortage network.Shortage
	for {
		c, err := m.listener.Accept()
		lasting := shortage.Lasts(err)
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err == nil:
			m.running.Go(func() { m.greet(c) })
			continue
		case !warned:
			warned = true
			m.cfg.Logger.Warn("cannot accept a peer's connection", "error", err)
		}
		if lasting {
			m.failUnconnected(fmt.Errorf("this rank cannot accept its connection: %w", err))
			m.cfg.Starved.Tell(err)
		}
	}
}

func (m *Mesh) failUnconnected(cause error) {
	for _, l := range m.links {
		l.mu.Lock()
		unconnected := !l.hasData && l.phase != closed
		l.mu.Unlock()
		if unconnected {
			l.fail(cause)
		}
	}
}

// greet reads a caller's claim, and hands its connection to the link it names.
func (m *Mesh) greet(c *tcp.Conn) {
	stop := context.AfterFunc(m.ctx, func() { c.Close() })
	s, err := receive(c)
	l := m.links[int(min(s.n, math.MaxInt32))]
	switch {
	case !stop() || err != nil || l == nil:
		c.Close()
	case s.verb == claimControl:
		l.answerClaim(c)
	case s.verb == claimData:
		l.attach(c)
	default:
		c.Close()
	}
}

// answerClaim answers a peer's claim. When both ends claim at once the lower rank
// wins; an end that is still looking for the other gives way, so a link also
// forms where only one direction gets through.
func (l *link) answerClaim(c *tcp.Conn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	answer := agree
	switch {
	case l.phase == established, l.phase == claiming && l.rank > l.mesh.cfg.Rank:
		answer = yield
	case l.mesh.leaving.Load() && l.phase != claiming:
		answer = goodbye
	case l.mesh.ctx.Err() != nil:
		c.Close()
		return
	case l.phase == closed || l.endCause != nil:
		answer = evict
	}
	if err := send(c, answer, 0); err != nil || answer != agree {
		c.Close()
		return
	}
	if l.phase == idle {
		l.begin()
	} else {
		l.stopDial()
	}
	l.establish(c)
}

// attach offers a data connection to the engine.
func (l *link) attach(c *tcp.Conn) {
	l.mu.Lock()
	wanted := l.phase == established && !l.hasData
	if wanted {
		l.hasData, l.arrived = true, c.NetConn()
	}
	l.mu.Unlock()
	if !wanted {
		c.Close()
		return
	}
	l.mesh.alert(l)
}
