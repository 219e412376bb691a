package shm

import (
	"encoding/binary"
	"fmt"

	"github.com/weft/weft/internal/transport/ring"
)

// The body of each direction of a MessageConn is, in little-endian words:
//
//	a ring of messages, to the receiver:  slot number (4) | offset (4) | length (4)
//	a ring of releases, to the sender:    slot number (4)
//	the buffer
//
// Which parts of the buffer are free is known only to the sender, in private memory, so
// the other end can at worst name a slot wrongly. Each record takes one line of its ring,
// and there are as many slot numbers as lines. So neither ring is ever too full, and
// neither Send nor Release waits.
const (
	messageRecordBytes = 12
	releaseRecordBytes = 4

	slotAlignment = 64 // a cache line, which is also a ring's line
	maxSlots      = 1024
)

// messages is the kind of connection that [ListenMessages] gives.
var messages = &connKind{
	magic:           "weftmsg",
	carries:         "messages, for DialMessages",
	defaultCapacity: 16 << 20,
	backlog:         8, // each has its buffers already
	bodyBytes:       func(capacity int) int { return 2*recordRingBytes(capacity) + capacity },
}

func slotCount(capacity int) int { return min(capacity/slotAlignment, maxSlots) }

func recordRingBytes(capacity int) int { return ring.Bytes(slotCount(capacity) * slotAlignment) }

func splitMessageBody(body []byte, capacity int) (messageRing, releaseRing, buffer []byte) {
	n := recordRingBytes(capacity)
	return body[:n], body[n : 2*n], body[2*n:]
}

// slotBytes returns the room that a slot of n bytes takes.
func slotBytes(n int) int { return (max(n, 1) + slotAlignment - 1) &^ (slotAlignment - 1) }

func putMessageRecord(record []byte, number uint32, at extent) {
	binary.LittleEndian.PutUint32(record, number)
	binary.LittleEndian.PutUint32(record[4:], uint32(at.offset))
	binary.LittleEndian.PutUint32(record[8:], uint32(at.length))
}

// parseMessageRecord reads each word once, since the other end can change it at any time.
func parseMessageRecord(record []byte, capacity int) (number uint32, at extent, err error) {
	if len(record) != messageRecordBytes {
		return 0, at, fmt.Errorf("%w: a message's record has %d bytes", ErrCorrupt, len(record))
	}
	number = binary.LittleEndian.Uint32(record)
	offset, length := binary.LittleEndian.Uint32(record[4:]), binary.LittleEndian.Uint32(record[8:])
	if number >= uint32(slotCount(capacity)) || offset%slotAlignment != 0 || uint64(offset)+uint64(length) > uint64(capacity) {
		return 0, at, fmt.Errorf("%w: slot %d is said to be %d bytes at offset %d", ErrCorrupt, number, length, offset)
	}
	return number, extent{int(offset), int(length)}, nil
}

func putReleaseRecord(record []byte, number uint32) { binary.LittleEndian.PutUint32(record, number) }

func parseReleaseRecord(record []byte, capacity int) (number uint32, err error) {
	if len(record) != releaseRecordBytes {
		return 0, fmt.Errorf("%w: a release's record has %d bytes", ErrCorrupt, len(record))
	}
	number = binary.LittleEndian.Uint32(record)
	if number >= uint32(slotCount(capacity)) {
		return 0, fmt.Errorf("%w: there is no slot %d to release", ErrCorrupt, number)
	}
	return number, nil
}
