package shmlink

import (
	"encoding/binary"

	"github.com/weft/weft/internal/race"
	"github.com/weft/weft/internal/transport"
)

// This file makes a link a transport.Lane, for brief frames.

func (l *link) Pass(h transport.Brief, body []byte) bool {
	if l.answering {
		return false
	}
	record := l.out.ReserveKnown(briefAt + len(body))
	if record == nil {
		if record = l.out.Reserve(briefAt + len(body)); record == nil {
			return false
		}
	}
	l.sentBytes += int64(len(body))
	// The header shares the line that the peer polls, so it is written last.
	if !copyWords(record[briefAt:], body) {
		l.out.Fill(record[briefAt:], body)
	}
	h.Put((*[briefAt]byte)(record))
	race.Release()
	if l.out.Commit(); l.lobby.interest.Load() != 0 {
		l.wake(transport.OnFrame)
	}
	return true
}

func (l *link) Intercept(h transport.Brief, least int, buf []byte, polls int) int {
	if !l.in.Ready() {
		for !l.in.Ready() {
			if polls -= len(l.mesh.links); polls < 0 || l.othersReady() {
				return transport.Missed
			}
		}
		l.out.Anticipate() // a frame that was waited for is often answered at once
	}
	record := l.in.Peek()
	if len(record) < briefAt+least || len(record)-briefAt > len(buf) || !h.Is((*[briefAt]byte)(record)) {
		return transport.Missed
	}
	race.Acquire()
	l.in.Skip(record)
	size := len(record) - briefAt
	if !copyWords(buf, record[briefAt:]) {
		copy(buf, record[briefAt:])
	}
	if l.receivedBytes += int64(size); l.holdsEnough() {
		l.release()
	}
	return size
}

func (l *link) othersReady() bool {
	for _, other := range l.mesh.links {
		if other != l && other.in.Ready() {
			return true
		}
	}
	return false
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
