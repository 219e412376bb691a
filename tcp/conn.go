package tcp

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"slices"

	"github.com/weft/weft/internal/base/redirect"
)

// lengthBytes is the size of the little-endian length that opens every frame.
const lengthBytes = 4

// Conn is an authenticated connection that carries frames.
type Conn struct {
	conn net.Conn
}

// Dial connects to a [Listener] and completes the handshake. The context bounds
// both, and has no effect on the connection afterwards.
func Dial(ctx context.Context, address string, cfg Config) (*Conn, error) {
	if err := cfg.checkSecret(); err != nil {
		return nil, err
	}
	var dialer net.Dialer
	c, err := dialer.DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	var secured net.Conn
	stop := context.AfterFunc(ctx, func() { c.Close() })
	if c.LocalAddr().String() == c.RemoteAddr().String() {
		// Dialling a free local port can connect the socket to itself.
		err = errors.New("nothing is listening")
	} else {
		secured, err = call(redirect.Dialled(ctx, c), cfg.Secret, newHello(cfg.TLS))
	}
	if !stop() {
		err = ctx.Err()
	}
	if err != nil {
		c.Close()
		return nil, fmt.Errorf("handshake with %s: %w", address, err)
	}
	return &Conn{conn: secured}, nil
}

// Send writes one frame, made of the parts end to end, in one vectored call.
func (c *Conn) Send(parts ...[]byte) error {
	var size int64
	for _, p := range parts {
		size += int64(len(p))
	}
	if size > math.MaxInt32 {
		return fmt.Errorf("tcp: a frame of %d bytes is over the limit of %d", size, math.MaxInt32)
	}
	frame := append(net.Buffers{binary.LittleEndian.AppendUint32(nil, uint32(size))}, parts...)
	if _, plain := c.conn.(*net.TCPConn); !plain {
		frame = net.Buffers{slices.Concat(frame...)} // or each part would be a record and a system call
	}
	_, err := frame.WriteTo(c.conn)
	return err
}

// Receive returns the next frame. One longer than limit bytes is an error,
// after which the connection is of no further use. Receive returns io.EOF if
// the other end closed between frames.
func (c *Conn) Receive(limit int) ([]byte, error) {
	var length [lengthBytes]byte
	if _, err := io.ReadFull(c.conn, length[:]); err != nil {
		return nil, err
	}
	size := int64(binary.LittleEndian.Uint32(length[:]))
	if size > int64(limit) {
		return nil, fmt.Errorf("tcp: a frame of %d bytes is over the limit of %d", size, limit)
	}
	// The frame grows as bytes arrive, so a length alone reserves no memory.
	frame, err := io.ReadAll(io.LimitReader(c.conn, size))
	if err == nil && int64(len(frame)) < size {
		err = io.ErrUnexpectedEOF
	}
	return frame, err
}

// NetConn returns the underlying connection, for its addresses and deadlines.
// Receive never reads ahead, so between frames a caller may also take the
// stream over.
func (c *Conn) NetConn() net.Conn { return c.conn }

// Close closes the connection, and ends any Send or Receive under way.
func (c *Conn) Close() error { return c.conn.Close() }
