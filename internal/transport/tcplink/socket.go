package tcplink

import (
	"crypto/tls"
	"errors"
	"net"

	"github.com/weft/weft/internal/base/redirect"
)

// A socket is a data connection that never blocks.
type socket interface {
	// read returns 0 and no error if nothing has arrived.
	read(p []byte) (int, error)
	// write takes what it can of a and then b.
	write(a, b []byte) (int, error)
	// watchRoom sets whether room to write counts as traffic for the poller.
	watchRoom(on bool)
	close()
}

// A poller knows which sockets have traffic.
type poller interface {
	// start begins to wake the mesh's host as watch asks.
	start()
	// adopt takes a connection over, or closes it and fails.
	adopt(c *net.TCPConn, l *link) (socket, error)
	// ready returns those of the links that are worth reading.
	ready(up []*link) []*link
	// watch sets whether the next traffic wakes the host.
	watch(on bool)
	close()
}

// directReads is the most sockets that are cheaper read blindly than asked about.
const directReads = 2

// layersOf returns the connection beneath c, and c itself if that is encrypted.
func layersOf(c net.Conn) (plain *net.TCPConn, secured *tls.Conn) {
	if secured, _ = c.(*tls.Conn); secured != nil {
		c = secured.NetConn()
	}
	if r, ok := c.(*redirect.Conn); ok {
		c = r.Conn
	}
	plain, _ = c.(*net.TCPConn)
	return plain, secured
}

// adopt makes a socket of a link's data connection, or closes that and fails. The
// second result is the same socket, if it is encrypted.
func (m *Mesh) adopt(c net.Conn, l *link) (socket, *tlsSocket, error) {
	plain, secured := layersOf(c)
	if secured != nil && !m.cfg.TLS {
		c.Close()
		return nil, nil, errors.New("it uses TLS, and this rank does not")
	}
	s, err := m.poller.adopt(plain, l)
	if err != nil || secured == nil {
		return s, nil, err
	}
	t := newTLSSocket(s, secured, m.ciphertext)
	return t, t, nil
}
