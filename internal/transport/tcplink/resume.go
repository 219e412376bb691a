package tcplink

import (
	"encoding/binary"
	"fmt"
	"net"
	"slices"
	"time"
)

// The stream of frames outlasts its data connections. Each end opens a connection by saying how
// much of the stream it has received (8), and writes no frame until it has heard the same. It
// never reads an older connection again, so each byte arrives once.

const positionBytes = 8

// lastControlTime lets the control connection say why the data connection has ended, which
// usually spares the dial.
const lastControlTime = 5 * time.Millisecond

// connection is the link's use of its present data connection.
type connection struct {
	socket  socket     // nil if there is none
	secured *tlsSocket // the same, if it is encrypted
	madeIn  uint32     // the session that it belongs to
	flowing bool       // the two ends have told each other their positions
	forRoom bool       // the poller reports when the socket has room

	position [positionBytes]byte // the peer's
	got      int                 // how much of that
}

// takeUp makes c the data connection, in place of any other.
func (l *link) takeUp(c net.Conn, session uint32) error {
	l.dropSocket()
	s, secured, err := l.mesh.adopt(c, l)
	if err != nil {
		return err
	}
	l.connection = connection{socket: s, secured: secured, madeIn: session}
	l.lastIn = l.received // what came before a stall does not show that this connection works
	l.mesh.up = append(l.mesh.up, l)
	if n, _ := s.write(binary.LittleEndian.AppendUint64(nil, l.received), nil); n < positionBytes || secured.hasUnwritten() {
		l.breakData() // a new socket that works has room
	} else if secured.hasUnread() {
		l.receive()
	}
	return nil
}

// resume reads the peer's position, and then sends what it lacks. It reports whether it read anything.
func (l *link) resume() bool {
	n, err := l.socket.read(l.position[l.got:])
	if err != nil {
		l.breakData()
		return true
	}
	l.got += n
	if l.got < positionBytes {
		return n > 0
	}
	if position := binary.LittleEndian.Uint64(l.position[:]); !l.rewind(position) {
		l.malformed = fmt.Errorf("it asks to resume at byte %d, which is not within %d to %d", position, l.acked, l.sent)
		l.mesh.markChanged(l)
		return true
	}
	l.flowing, l.knocked, l.since = true, 0, 0
	if l.wasUp {
		l.reconnections++
		l.mesh.cfg.Logger.Log(l.mesh.ctx, l.mesh.resumeWarnings.Level(), "a link has resumed on a new connection", "peer", l.rank, "reconnections", l.reconnections)
		l.begin(headerAt, ackLength|wantsAck) // so that it is seen to be well without waiting for the peer's beat
	} else {
		l.wasUp, l.trouble = true, 0
		l.report()
		l.mesh.host.Up(l.rank)
	}
	l.write()
	l.mesh.host.StateChanged(l.rank)
	return true
}

// breakData follows the end of the data connection.
func (l *link) breakData() {
	l.mu.Lock()
	if l.madeIn == l.session {
		l.redial(lastControlTime)
	}
	l.mu.Unlock()
	l.dropSocket()
	l.mesh.markChanged(l)
}

func (l *link) dropSocket() {
	if l.socket != nil {
		l.socket.close()
		l.connection = connection{}
		// Poll may be ranging over the old list.
		l.mesh.up = slices.DeleteFunc(slices.Clone(l.mesh.up), func(u *link) bool { return u == l })
	}
}
