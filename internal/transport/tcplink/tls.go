package tcplink

import (
	"crypto/tls"
	"errors"
	"os"

	"github.com/weft/weft/internal/base/redirect"
)

const (
	// sealBytes is how much is encrypted for one write, which the peer decrypts during the next.
	sealBytes = 128 << 10
	// ciphertextBytes is the most that one read brings.
	ciphertextBytes = 128 << 10
)

// A tlsSocket encrypts a socket. Beneath crypto/tls it puts two buffers, so that no call blocks.
// The link must therefore read until it has no plaintext left, and flush after writing.
type tlsSocket struct {
	socket
	conn    *tls.Conn
	buffers tlsBuffers
	room    []byte // for what one read brings; all of a mesh's sockets share it
	unread  bool   // there may be plaintext, of which the poller cannot tell
	written int    // of the buffers' out
}

type tlsBuffers struct{ in, out []byte }

// Read fails with an error that is temporary, since crypto/tls can be asked again after no other.
func (b *tlsBuffers) Read(p []byte) (int, error) {
	if len(b.in) == 0 {
		return 0, os.ErrDeadlineExceeded
	}
	n := copy(p, b.in)
	b.in = b.in[n:]
	return n, nil
}

// Write takes everything, since crypto/tls gives a connection up after any error in writing.
func (b *tlsBuffers) Write(p []byte) (int, error) {
	b.out = append(b.out, p...)
	return len(p), nil
}

func newTLSSocket(s socket, conn *tls.Conn, room []byte) *tlsSocket {
	t := &tlsSocket{socket: s, conn: conn, room: room, unread: true} // the handshake may have read ahead
	conn.NetConn().(*redirect.Conn).To = &t.buffers
	return t
}

func (t *tlsSocket) read(p []byte) (n int, err error) {
	if !t.unread {
		got, err := t.socket.read(t.room)
		if got == 0 {
			return 0, err
		}
		t.buffers.in, t.unread = t.room[:got], true
	}
	for n < len(p) && err == nil {
		var got int
		got, err = t.conn.Read(p[n:])
		n += got
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		t.unread = false
	} else if n == 0 {
		return 0, err
	}
	return n, nil // any other error comes again
}

// write is called only once everything earlier has been flushed.
func (t *tlsSocket) write(a, b []byte) (n int, err error) {
	for _, p := range [...][]byte{a, b} {
		for len(p) > 0 {
			taken, err := t.conn.Write(p[:min(len(p), sealBytes)])
			n, p = n+taken, p[taken:]
			if err != nil || len(t.buffers.out) >= sealBytes && !t.flush() {
				return n, err
			}
		}
	}
	t.flush()
	return n, nil
}

// flush writes what it can of the ciphertext, and reports whether that was all.
func (t *tlsSocket) flush() bool {
	if rest := t.buffers.out[t.written:]; len(rest) > 0 {
		n, _ := t.socket.write(rest, nil) // the reader meets the same error
		t.written += n
		if n < len(rest) {
			return false
		}
	}
	t.buffers.out, t.written = t.buffers.out[:0], 0
	return true
}

// hasUnread may be asked of nil, as may hasUnwritten.
func (t *tlsSocket) hasUnread() bool    { return t != nil && t.unread }
func (t *tlsSocket) hasUnwritten() bool { return t != nil && len(t.buffers.out) > 0 }
