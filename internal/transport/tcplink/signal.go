package tcplink

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"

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
	// The n of a claim is the caller's rank, plus 2^32 times its latest session.
	claimControl verb = iota + 1 // opens a control connection, and with it a session
	claimData                    // opens that session's data connection
	agree                        // the claim stands, as session n
	yield                        // the listener's own claim stands instead, or its session n
	knock                        // read up to byte n, even if the program is busy
	heartbeat                    // this rank may be n milliseconds late with anything
	goodbye                      // this rank leaves, having sent n bytes

	// A link ends with one of these, which also answers later claims.
	evict   // this rank has given the other up for dead
	release // it holds all that the other sent before its goodbye
	concede // it gives up all its links, and the fault may be its own
)

const signalBytes = 9

var errBadSignal = errors.New("malformed control frame")

func (s signal) append(b []byte) []byte {
	return binary.LittleEndian.AppendUint64(append(b, byte(s.verb)), s.n)
}

func (s signal) send(c *tcp.Conn) error { return c.Send(s.append(nil)) }

func receive(c *tcp.Conn) (signal, error) { return new(signalFrame).receive(c) }

// A signalFrame is room for a signal, so that one which is kept sends or receives them with no allocation.
type signalFrame [lengthBytes + signalBytes]byte

func (f *signalFrame) receive(c *tcp.Conn) (signal, error) {
	length, body := f[:lengthBytes], f[lengthBytes:]
	if _, err := io.ReadFull(c.NetConn(), length); err != nil {
		return signal{}, err
	}
	size := binary.LittleEndian.Uint32(length)
	if size > signalBytes {
		return signal{}, fmt.Errorf("a signal of %d bytes", size)
	}
	if _, err := io.ReadFull(c.NetConn(), body[:size]); err != nil || size < signalBytes {
		return signal{}, err // no verb is zero, so every reader rejects a short one
	}
	return signal{verb(body[0]), binary.LittleEndian.Uint64(body[1:])}, nil
}

func claim(v verb, rank int, session uint32) signal {
	return signal{v, uint64(session)<<32 | uint64(rank)}
}

// lastWord returns what a link that ends for the given cause tells its peer.
func lastWord(cause error) signal {
	switch {
	case errors.Is(cause, errs.ErrLeft):
		return signal{verb: release}
	case errors.Is(cause, transport.ErrGaveUp):
		return signal{verb: concede}
	}
	return signal{verb: evict}
}

// causeOf returns why a link ends whose peer says v where it could have had its last word.
func (m *Mesh) causeOf(v verb) error {
	switch {
	case v == release && m.leaving.Load():
		return transport.ErrLost
	case v == release, v == evict:
		return transport.ErrEvicted
	case v == concede:
		return transport.ErrConceded
	}
	return errBadSignal
}
