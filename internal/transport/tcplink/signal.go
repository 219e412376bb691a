package tcplink

import (
	"encoding/binary"
	"errors"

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

func receive(c *tcp.Conn) (signal, error) {
	frame, err := c.Receive(signalBytes)
	if err != nil {
		return signal{}, err
	}
	if len(frame) != signalBytes {
		return signal{}, nil // no verb is zero, so every reader rejects it
	}
	return signal{verb(frame[0]), binary.LittleEndian.Uint64(frame[1:])}, nil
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
