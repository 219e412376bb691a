package shmlink

import (
	"encoding/binary"

	"github.com/weft/weft/internal/base/race"
	"github.com/weft/weft/internal/transport"
)

// This file makes a link a transport.Lane, for short frames.

func (l *link) Pass(h transport.ShortHeader, body []byte) bool {
	if l.answering {
		return false
	}
	record := l.out.ReserveKnown(shortBodyAt + len(body))
	if record == nil {
		record = l.out.Reserve(shortBodyAt + len(body))
		if record == nil {
			return false
		}
	}
	l.sentBytes += int64(len(body))
	// The header shares the line that the peer polls, so it is written last.
	if !copyWords(record[shortBodyAt:], body) {
		l.out.Fill(record[shortBodyAt:], body)
	}
	h.Put((*[shortBodyAt]byte)(record))
	race.Release()
	l.out.Commit()
	if l.controlBlock.interest.Load() != 0 {
		l.wake(transport.OnFrame)
	}
	return true
}

func (l *link) Intercept(h transport.ShortHeader, least int, buf []byte, polls int) int {
	if !l.in.Ready() && !l.await(polls) {
		return transport.Missed
	}
	record := l.in.Peek()
	if len(record) < shortBodyAt+least || len(record)-shortBodyAt > len(buf) || !h.Is((*[shortBodyAt]byte)(record)) {
		return transport.Missed
	}
	race.Acquire()
	l.in.Skip(record)
	size := len(record) - shortBodyAt
	if !copyWords(buf, record[shortBodyAt:]) {
		copy(buf, record[shortBodyAt:])
	}
	l.receivedBytes += int64(size)
	if l.holdsEnough() {
		l.release()
	}
	return size
}

func (l *link) InterceptAll(lead uint64, slots []transport.Slot, polls int) (n int) {
	if !l.in.Ready() && !l.await(polls) {
		return 0
	}
	// The writer may be waiting for the room that these take.
	for ; n < len(slots) && l.in.Ready() && !l.holdsEnough(); n++ {
		slot, record := &slots[n], l.in.Peek()
		h, size := transport.ShortHeader{Lead: lead, Scope: slot.Scope, Place: slot.Place}, len(record)-shortBodyAt
		if uint(size) > uint(len(slot.Buf)) || !h.Is((*[shortBodyAt]byte)(record)) {
			break
		}
		race.Acquire()
		l.in.Skip(record)
		l.receivedBytes += int64(size)
		slot.Buf = slot.Buf[:size]
		if !copyWords(slot.Buf, record[shortBodyAt:]) {
			copy(slot.Buf, record[shortBodyAt:])
		}
	}
	if l.holdsEnough() {
		l.release()
	}
	return n
}

// await looks for a record up to polls times, unless another link has one.
func (l *link) await(polls int) bool {
	for links := l.mesh.links; !l.in.Ready(); {
		polls -= len(links)
		if polls < 0 {
			return false
		}
		for _, other := range links {
			if other != l && other.in.Ready() {
				return false
			}
		}
	}
	l.out.Anticipate() // a frame that was waited for is often answered at once
	return true
}

// copyWords copies a body of one or two words with no call, and reports whether it was one.
func copyWords(room, body []byte) bool {
	last := len(body) - 8
	if uint(last) > 8 {
		return false
	}
	binary.NativeEndian.PutUint64(room[last:len(body)], binary.NativeEndian.Uint64(body[last:]))
	binary.NativeEndian.PutUint64(room, binary.NativeEndian.Uint64(body))
	return true
}

func (l *link) Bytes() (sent, received int64) { return l.sentBytes, l.receivedBytes }
