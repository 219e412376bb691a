package shm

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"

	"github.com/weft/weft/internal/transport/ring"
)

// The listener greets each caller with a new segment, and the caller answers with
// one byte once it has mapped it, after which the file is removed:
//
//	"weftshm" | layout version | token (16) | length (2) | the folder, a zero byte, the name
//
// A listener that could make no segment sends a zero token, and the reason as text.
type greeting struct {
	Magic   [len(segmentMagic)]byte
	Version uint8
	Token   Token
	Length  uint16
}

func greet(socket io.Writer, token Token, text string) error {
	text = text[:min(len(text), 1<<16-1)]
	b, err := binary.Append(nil, binary.LittleEndian, greeting{[7]byte([]byte(segmentMagic)), layoutVersion, token, uint16(len(text))})
	if err == nil {
		_, err = socket.Write(append(b, text...))
	}
	return err
}

// sendGreeting is the listener's side.
func (l *listener) sendGreeting(socket net.Conn) (c *conn, err error) {
	segment, err := Create(l.cfg.Dir, connBytes(l.cfg.Capacity))
	if err != nil {
		return nil, errors.Join(err, greet(socket, Token{}, err.Error()))
	}
	if l.cfg.Mode != 0o600 {
		err = os.Chmod(segment.path, l.cfg.Mode)
	}
	if err == nil {
		err = greet(socket, segment.Token(), l.cfg.Dir+"\x00"+segment.Name())
	}
	if err == nil {
		_, err = io.ReadFull(socket, make([]byte, 1))
	}
	if err == nil {
		err = segment.Unlink()
	}
	if err == nil {
		c, err = newConn(socket, segment, string(l.addr), 0)
	}
	if err != nil {
		segment.Close()
	}
	return c, err
}

func readGreeting(r io.Reader) (dir, name string, token Token, err error) {
	var g greeting
	if err := binary.Read(r, binary.LittleEndian, &g); err != nil {
		return "", "", token, fmt.Errorf("waiting for the listener's greeting: %w", err)
	}
	if string(g.Magic[:]) != segmentMagic {
		return "", "", token, errors.New("what listens there does not use shared memory")
	}
	if g.Version != layoutVersion {
		return "", "", token, fmt.Errorf("the listener's layout is version %d, and this program's is version %d", g.Version, layoutVersion)
	}
	text := make([]byte, g.Length)
	if _, err := io.ReadFull(r, text); err != nil {
		return "", "", token, fmt.Errorf("waiting for the listener's greeting: %w", err)
	}
	if g.Token == (Token{}) {
		return "", "", token, fmt.Errorf("the listener failed: %q", text)
	}
	dir, name, _ = strings.Cut(string(text), "\x00")
	return dir, name, g.Token, nil
}

// accept is the caller's side.
func (d *Dialer) accept(socket net.Conn, path string) (c *conn, err error) {
	dir, name, token, err := readGreeting(socket)
	if err != nil {
		return nil, err
	}
	segment, err := Open(cmp.Or(d.Dir, dir), name, token)
	if err != nil {
		return nil, err
	}
	if size := len(segment.Bytes()); !ring.ValidCapacity(size/2-flagsBytes-RingBytes(0)) || size%2 != 0 {
		err = errors.New("the listener's segment is not a connection's")
	} else if _, err = socket.Write(oneRing); err == nil {
		c, err = newConn(socket, segment, path, 1)
	}
	if err != nil {
		segment.Close()
	}
	return c, err
}

// within runs one side of the greeting, and closes the socket if that fails or ctx ends.
func within(ctx context.Context, socket net.Conn, side func() (*conn, error)) (*conn, error) {
	stop := context.AfterFunc(ctx, func() { socket.Close() })
	c, err := side()
	if !stop() {
		if err == nil {
			c.Close()
		}
		err = ctx.Err()
	}
	if err != nil {
		socket.Close()
		return nil, err
	}
	return c, nil
}
