// Package redirect lets a TLS connection change what lies beneath it, once its handshake is
// over. crypto/tls itself keeps to the connection that it was made with.
package redirect

import (
	"context"
	"io"
	"net"
)

// A Conn is a connection whose reads and writes can be sent elsewhere.
type Conn struct {
	net.Conn
	// To takes them. It must not be changed while the Conn is in use.
	To io.ReadWriter
}

func (c *Conn) Read(p []byte) (int, error)  { return c.To.Read(p) }
func (c *Conn) Write(p []byte) (int, error) { return c.To.Write(p) }

// Listener makes a Conn of each connection that it accepts.
type Listener struct{ net.Listener }

// Accept implements net.Listener.
func (l Listener) Accept() (net.Conn, error) {
	c, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &Conn{c, c}, nil
}

type wanted struct{}

// Want returns a context whose dials make Conns. That keeps the choice out of the public API.
func Want(ctx context.Context) context.Context { return context.WithValue(ctx, wanted{}, true) }

// Dialled returns c, as a Conn if the context of its dial comes from Want.
func Dialled(ctx context.Context, c net.Conn) net.Conn {
	if ctx.Value(wanted{}) == nil {
		return c
	}
	return &Conn{c, c}
}
