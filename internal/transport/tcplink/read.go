package tcplink

import (
	"encoding/binary"
	"fmt"

	"github.com/weft/weft/internal/base/race"
	"github.com/weft/weft/internal/transport"
)

// The read-ahead buffer starts small, so that a quiet link costs little, and
// doubles whenever a read fills it.
const (
	minAheadBytes = 4 << 10
	maxAheadBytes = 256 << 10
)

// ackBytes is how much is read before it is acknowledged unasked, if no frame goes back anyway.
// Long transfers mostly ask.
const (
	ackBytes     = 256 << 10
	dataAckBytes = 2 << 20
)

// reader is the receiving half of a link.
type reader struct {
	ahead     []byte
	from, to  int // the part of ahead that is read and not yet delivered
	received  uint64
	malformed error

	header   transport.Header
	dataLeft int    // of the Data frame that header opens
	landing  bool   // the last bytes read were Data, so the next probably are
	ackAt    uint64 // where the last frame ends that asks for an acknowledgement
}

// receive reads the system's socket once, delivers what is complete, and reports whether it read anything.
func (l *link) receive() (moved bool) {
	for l.receivePart() {
		moved = true
		if !l.secured.hasUnread() {
			break
		}
	}
	return moved
}

func (l *link) receivePart() bool {
	if l.socket == nil || l.malformed != nil {
		return false
	}
	if !l.flowing {
		return l.resume()
	}
	var direct []byte
	if l.dataLeft >= minAheadBytes {
		direct = l.mesh.host.Land(l.rank, &l.header, l.dataLeft)
	}
	into := direct
	if direct == nil {
		into = l.room()
	}
	n, err := l.socket.read(into)
	if err != nil {
		l.breakData()
		return true
	}
	if n == 0 {
		return false
	}
	race.Acquire()
	l.received += uint64(n)
	if direct != nil {
		l.malformed = l.deliverData(direct[:n])
	} else {
		l.to += n
		l.malformed = l.parse()
	}
	if l.owesAck() {
		l.queueAck()
	}
	if l.malformed != nil || l.leaves && l.received >= l.expected {
		l.mesh.markChanged(l)
	}
	return true
}

func (l *link) owesAck() bool {
	owed := l.received - l.told
	return l.told < l.ackAt && l.ackAt <= l.received || owed >= ackBytes && l.header.Kind != transport.Data || owed >= dataAckBytes
}

// room returns the part of the read-ahead buffer that the next read may fill.
func (l *link) room() []byte {
	rest := l.ahead[l.from:l.to]
	if l.to == len(l.ahead) && len(l.ahead) < maxAheadBytes {
		l.ahead = make([]byte, max(2*len(l.ahead), minAheadBytes))
		l.from, l.to = 0, copy(l.ahead, rest)
	} else if l.from > 0 {
		l.from, l.to = 0, copy(l.ahead, rest)
	}
	if l.landing && l.dataLeft == 0 && l.to < bodyAt {
		// Reading far ahead would only bring Data here that could land in place.
		return l.ahead[l.to : minAheadBytes/4]
	}
	return l.ahead[l.to:]
}

// parse delivers the whole frames in the read-ahead buffer, and any part of a
// Data frame's body.
func (l *link) parse() error {
	for l.from < l.to {
		buffered := l.ahead[l.from:l.to]
		if l.dataLeft > 0 {
			piece := buffered[:min(len(buffered), l.dataLeft)]
			l.from += len(piece)
			if err := l.deliverData(piece); err != nil {
				return err
			}
			continue
		}
		if len(buffered) < headerAt {
			break
		}
		word := binary.LittleEndian.Uint32(buffered)
		l.acknowledge(binary.LittleEndian.Uint32(buffered[lengthBytes:]))
		if word&wantsAck != 0 {
			l.ackAt = l.received - uint64(len(buffered)) + lengthBytes + uint64(word&^wantsAck)
		}
		if word&^wantsAck == ackLength {
			l.from += headerAt
			continue
		}
		if len(buffered) < bodyAt {
			break
		}
		l.header.Get(buffered[headerAt:])
		length := int64(word&^wantsAck) - (bodyAt - lengthBytes)
		if length < 0 || length > dataBytes || length > frameBytes && l.header.Kind != transport.Data {
			return fmt.Errorf("a frame states a body of %d bytes", length)
		}
		size := bodyAt + int(length)
		l.landing = l.header.Kind == transport.Data && length >= frameBytes
		if size > len(buffered) {
			if l.header.Kind != transport.Data {
				break
			}
			l.from, l.dataLeft = l.from+bodyAt, int(length)
			continue
		}
		l.from += size
		// What has been read is all delivered, since no event would tell of it again.
		if _, err := l.mesh.host.Deliver(l.rank, &l.header, buffered[bodyAt:size]); err != nil {
			return err
		}
	}
	return nil
}

func (l *link) deliverData(piece []byte) error {
	l.dataLeft -= len(piece)
	_, err := l.mesh.host.Deliver(l.rank, &l.header, piece)
	return err
}
