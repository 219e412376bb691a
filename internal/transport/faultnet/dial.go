package faultnet

import (
	"context"
	"net"
	"time"

	"github.com/weft/weft/internal/bootstrap/network"
)

// Detour returns what leads the dials of a rank through n. It dials the peer first, so
// that a refusal reaches the rank as one. The address that it returns is good for one
// connection, made before the context ends.
func (n *Network) Detour(rank int) network.Detour {
	return func(ctx context.Context, peer int, address string) (string, error) {
		ctx, cancel := context.WithCancel(ctx)
		stop := context.AfterFunc(n.ctx, cancel)
		release := func() {
			stop()
			cancel()
		}
		via, err := n.open(ctx, direction{rank, peer}, address, release)
		if err != nil {
			release()
		}
		return via, err
	}
}

// open dials the peer and listens for the rank. If it succeeds, it calls release when it
// has stopped listening.
func (n *Network) open(ctx context.Context, d direction, address string, release func()) (string, error) {
	if err := n.awaitRoundTrip(ctx, d); err != nil {
		return "", err
	}
	var dialer net.Dialer
	c, err := dialer.DialContext(ctx, "tcp", address)
	if err != nil {
		return "", err
	}
	callee := c.(*net.TCPConn)
	if callee.LocalAddr().String() == callee.RemoteAddr().String() {
		// Dialling a free local port can connect the socket to itself.
		abort(callee)
		return n.open(ctx, d, address, release)
	}
	l, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		abort(callee)
		return "", err
	}

	n.mu.Lock()
	defer n.mu.Unlock()
	if n.ctx.Err() != nil {
		abort(callee)
		l.Close()
		return "", net.ErrClosed
	}
	n.running.Go(func() {
		<-ctx.Done()
		l.Close()
		release()
	})
	n.running.Go(func() { n.accept(l, d, callee) })
	return l.Addr().String(), nil
}

// awaitRoundTrip returns when a packet could have gone to the peer and back.
func (n *Network) awaitRoundTrip(ctx context.Context, d direction) error {
	defer context.AfterFunc(ctx, func() { broadcast(&n.changed) })()
	began := time.Now()
	n.mu.Lock()
	defer n.mu.Unlock()
	for ctx.Err() == nil {
		out, back := n.faults[d], n.faults[d.reverse()]
		switch left := out.delay + back.delay - time.Since(began); {
		case out.frozen || back.frozen:
			n.changed.Wait()
		case left > 0:
			waitAtMost(&n.changed, left)
		default:
			return nil
		}
	}
	return ctx.Err()
}

// accept joins the first caller to the callee, and resets any other. The listener stays
// open for the whole dial, even if a stray caller comes first, because a refusal would
// tell the rank that its peer has ended.
func (n *Network) accept(l *net.TCPListener, d direction, callee *net.TCPConn) {
	caller, err := l.AcceptTCP()
	if err != nil {
		abort(callee)
		return
	}
	n.startRelay(d, caller, callee)
	for {
		stray, err := l.AcceptTCP()
		if err != nil {
			return
		}
		abort(stray)
	}
}
