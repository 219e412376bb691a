package shmlink

import (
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
	copy(record[briefAt:], body)
	h.Put((*[briefAt]byte)(record))
	race.Release()
	if l.out.Commit(); l.lobby.interest.Load() != 0 {
		l.wake(transport.OnFrame)
	}
	return true
}

func (l *link) Intercept(h transport.Brief, least int, buf []byte, polls int) int {
	for ; !l.in.Ready(); polls -= len(l.mesh.links) {
		if polls <= 0 {
			return transport.Missed
		}
		for _, other := range l.mesh.links {
			if other != l && other.in.Ready() {
				return transport.Missed
			}
		}
	}
	record := l.in.Peek()
	if len(record) < briefAt+least || len(record)-briefAt > len(buf) || !h.Is((*[briefAt]byte)(record)) {
		return transport.Missed
	}
	race.Acquire()
	l.in.Skip(record)
	size := copy(buf, record[briefAt:])
	if l.receivedBytes += int64(size); l.holdsEnough() {
		l.release()
	}
	return size
}

func (l *link) Bytes() (sent, received int64) { return l.sentBytes, l.receivedBytes }
