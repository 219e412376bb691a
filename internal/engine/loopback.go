package engine

import (
	"github.com/weft/weft/internal/base/clock"
	"github.com/weft/weft/internal/base/fifo"
	"github.com/weft/weft/internal/base/pool"
	"github.com/weft/weft/internal/elem"
	"github.com/weft/weft/internal/transport"
)

const (
	loopbackFrameBytes = 64 << 10
	loopbackDataFrames = 4 // how many may wait at once
)

// loopback is a rank's link to itself, so that every protocol serves that case
// too. Frames wait for the next round of progress, which keeps handlers from
// running inside one another.
type loopback struct {
	engine *Engine
	queue  fifo.Queue[queuedFrame]
	data   int    // Data frames in the queue
	header Header // of the frame being delivered
}

func (l *loopback) Send(h *Header, body elem.Buffer, _ transport.SendFlags) transport.State {
	l.engine.markDirty()
	if h.Kind == transport.Data {
		if l.data == loopbackDataFrames {
			return transport.Refused
		}
		l.data++
	}
	packed := pool.Get(body.Len())
	body.Pack(packed.B, 0)
	l.queue.Push(queuedFrame{header: *h, copy: packed})
	return 0
}

func (l *loopback) deliver() bool {
	for range l.queue.Len() {
		frame := l.queue.Pop()
		l.header = frame.header
		if l.header.Kind == transport.Data {
			l.data--
		}
		if _, err := (*host)(l.engine).Deliver(l.engine.Rank(), &l.header, frame.copy.B); err != nil {
			l.engine.cfg.Logger.Error("a rank could not read its own frame", "error", err)
		}
		pool.Put(frame.copy)
	}
	return true
}

func (l *loopback) Limits() transport.Limits {
	return transport.Limits{Frame: loopbackFrameBytes, Data: loopbackFrameBytes, Eager: loopbackFrameBytes}
}

func (l *loopback) Flush() transport.State      { return 0 }
func (l *loopback) State() transport.State      { return 0 }
func (l *loopback) Knock(clock.Time, bool) bool { return false }
func (l *loopback) Open()                       {}
func (l *loopback) Engaged() bool               { return true }
func (l *loopback) Goodbye() bool               { return false }
func (l *loopback) End(error)                   {}
