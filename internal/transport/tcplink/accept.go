package tcplink

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"

	"github.com/weft/weft/internal/base/errs"
	"github.com/weft/weft/internal/bootstrap/network"
	"github.com/weft/weft/internal/transport"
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
			m.cfg.Starved.Tell(err)
			m.failUnconnected(fmt.Errorf("this rank cannot accept its connection: %w", err))
		}
	}
}

// tellShortage precedes the end of a link, which the peer would report without its cause.
func (m *Mesh) tellShortage(cause error) {
	if errors.Is(cause, transport.ErrShortage) {
		m.cfg.Starved.Tell(cause)
	}
}

func (m *Mesh) failUnconnected(cause error) {
	for _, l := range m.links {
		l.mu.Lock()
		unconnected := l.arrivedFor == 0 && l.phase != closed
		l.mu.Unlock()
		if unconnected {
			l.fail(errs.Describe(errors.Join(cause, transport.ErrShortage), cause.Error()))
		}
	}
}

// greet reads a caller's claim, and hands its connection to the link it names.
func (m *Mesh) greet(c *tcp.Conn) {
	ctx, cancel := context.WithTimeout(m.ctx, defaultTimeout+m.Lag())
	defer cancel()
	stop := context.AfterFunc(ctx, func() { c.Close() })
	s, err := receive(c)
	l, session := m.links[int(min(uint32(s.n), math.MaxInt32))], uint32(s.n>>32)
	switch {
	case !stop() || err != nil || l == nil:
		c.Close()
	case s.verb == claimControl:
		l.answerClaim(c, session)
	case s.verb == claimData:
		l.attach(c, session)
	default:
		c.Close()
	}
}

// answerClaim answers the claim of a peer that knows of the given session. When both ends claim
// at once the lower rank wins, and the other's claim is out of date should it come later. An end
// that is still looking for the other gives way, so a link also forms where only one direction
// gets through.
func (l *link) answerClaim(c *tcp.Conn, session uint32) {
	l.mu.Lock()
	defer l.mu.Unlock()
	answer := signal{agree, uint64(max(session, l.session) + 1)}
	switch {
	case l.mesh.ctx.Err() != nil || answer.n == 0:
		c.Close()
		return
	case l.mesh.leaving.Load() && l.session == 0 && l.phase != claiming:
		answer = signal{verb: goodbye}
	case l.endCause != nil:
		answer = lastWord(l.endCause)
	case l.phase == established && session < l.session, l.phase == claiming && session <= l.session && l.rank > l.mesh.cfg.Rank:
		answer = signal{yield, uint64(l.session)}
	}
	if err := answer.send(c); err != nil || answer.verb != agree {
		c.Close()
		return
	}
	if l.phase == idle {
		l.leaveIdle()
	}
	l.stopDial()
	l.establish(c, uint32(answer.n))
}

// attach offers a session's data connection to the engine.
func (l *link) attach(c *tcp.Conn, session uint32) {
	l.mu.Lock()
	unwanted := c.NetConn()
	if l.phase == established && l.session == session && !l.hasData {
		unwanted, l.arrived, l.arrivedFor, l.hasData = l.arrived, c.NetConn(), session, true
	}
	l.mu.Unlock()
	if unwanted != nil {
		unwanted.Close()
	}
	l.mesh.alert(l)
}
