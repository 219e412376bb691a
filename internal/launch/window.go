package launch

import (
	"sync"
	"sync/atomic"
)

const (
	windowUnits = 128
	unitBytes   = 16 << 10
)

// A window bounds how much of one channel is on its way over a link. The
// receiver can therefore always take the next message, and a stalled reader
// holds back the ranks' output without holding back a signal or an exit.
type window struct {
	link   *link
	turn   sync.Mutex // keeps two senders from each holding part of the room
	used   chan struct{}
	broken atomic.Bool // what is sent is discarded
}

func newWindow(l *link) *window { return &window{link: l, used: make(chan struct{}, windowUnits)} }

// cost is at least one unit, so a queue of windowUnits messages never fills.
func cost(m message) int { return min(1+len(m.Data)/unitBytes, windowUnits) }

// send waits for room, and reports whether the channel still has a reader.
func (w *window) send(m message) bool {
	if !w.reserve(cost(m)) {
		return false
	}
	w.link.send(m)
	return !w.broken.Load()
}

func (w *window) reserve(units int) bool {
	w.turn.Lock()
	defer w.turn.Unlock()
	for range units {
		select {
		case w.used <- struct{}{}:
		case <-w.link.closed:
			return false
		}
	}
	return true
}

// receipt answers a message that came through a window, once its data has been
// passed on or has failed to be.
func receipt(m message, delivered bool) message {
	return message{Kind: kindTaken, Channel: m.Channel, Cost: cost(m), Broken: !delivered}
}

// release acts on a receipt.
func (w *window) release(taken message) {
	if taken.Broken {
		w.broken.Store(true)
	}
	for range min(taken.Cost, len(w.used)) {
		<-w.used
	}
}
