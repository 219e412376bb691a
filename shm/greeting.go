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
)

// The listener greets each caller with a new segment, and the caller answers with
// one byte once it has mapped it, after which the file is removed:
//
//	the kind's magic (7) | layout version | token (16) | length (2) | the folder, a zero byte, the name
//
// A listener that could make no segment sends a zero token, and the reason as text.
type greeting struct {
	Magic   [len(segmentMagic)]byte
	Version uint8
	Token   Token
	Length  uint16
}

func (k *connKind) greet(socket io.Writer, token Token, text string) error {
	text = text[:min(len(text), 1<<16-1)]
	b, err := binary.Append(nil, binary.LittleEndian, greeting{[7]byte([]byte(k.magic)), layoutVersion, token, uint16(len(text))})
	if err == nil {
		_, err = socket.Write(append(b, text...))
	}
	return err
}

// sendGreeting is the listener's side.
func (l *listener) sendGreeting(socket net.Conn) (*endpoint, error) {
	segment, err := Create(l.cfg.Dir, l.kind.segmentBytes(l.cfg.Capacity))
	if err != nil {
		return nil, errors.Join(err, l.kind.greet(socket, Token{}, err.Error()))
	}
	if l.cfg.Mode != 0o600 {
		err = os.Chmod(segment.path, l.cfg.Mode)
	}
	if err == nil {
		err = l.kind.greet(socket, segment.Token(), l.cfg.Dir+"\x00"+segment.Name())
	}
	if err == nil {
		_, err = io.ReadFull(socket, make([]byte, 1))
	}
	if err == nil {
		err = segment.Unlink()
	}
	if err != nil {
		segment.Close()
		return nil, err
	}
	return newEndpoint(socket, segment, l.cfg.Capacity, l.addr, 0), nil
}

func (k *connKind) readGreeting(r io.Reader) (dir, name string, token Token, err error) {
	var g greeting
	if err := binary.Read(r, binary.LittleEndian, &g); err != nil {
		return "", "", token, fmt.Errorf("waiting for the listener's greeting: %w", err)
	}
	if magic := string(g.Magic[:]); magic != k.magic {
		for _, other := range []*connKind{stream, messages} {
			if magic == other.magic {
				return "", "", token, fmt.Errorf("the listener's connections carry %s", other.carries)
			}
		}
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
func (d *Dialer) accept(kind *connKind, socket net.Conn, path string) (*endpoint, error) {
	dir, name, token, err := kind.readGreeting(socket)
	if err != nil {
		return nil, err
	}
	segment, err := Open(cmp.Or(d.Dir, dir), name, token)
	if err != nil {
		return nil, err
	}
	capacity, ok := kind.capacityOf(len(segment.Bytes()))
	if ok {
		_, err = socket.Write(oneRing)
	} else {
		err = errors.New("the listener's segment is not a connection's")
	}
	if err != nil {
		segment.Close()
		return nil, err
	}
	return newEndpoint(socket, segment, capacity, addr(path), 1), nil
}

// within runs one side of the greeting, and closes the socket if that fails or ctx ends.
func within(ctx context.Context, socket net.Conn, side func() (*endpoint, error)) (*endpoint, error) {
	stop := context.AfterFunc(ctx, func() { socket.Close() })
	e, err := side()
	if !stop() {
		if err == nil {
			_ = e.close()
		}
		err = ctx.Err()
	}
	if err != nil {
		socket.Close()
		return nil, err
	}
	return e, nil
}
