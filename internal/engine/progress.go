package engine

import (
	"fmt"

	"github.com/weft/weft/internal/transport"
)

// Poll makes what progress it can without waiting.
func (e *Engine) Poll() {
	if e.closed {
		return
	}
	if e.sleepers|e.awaited == 0 && len(e.busy) == 0 {
		e.wakeOnUrgent = false
		e.arm(0)
	}
	for i := 0; i < callerRounds && e.progress(); i++ {
	}
}

// InBurst reports whether EndBurst has anything to do. It needs no lock.
func (e *Engine) InBurst() bool { return e.buffered.Load() }

// EndBurst sends any frames that links are holding back to merge. It takes the lock itself.
func (e *Engine) EndBurst() {
	e.Lock()
	e.buffered.Store(false)
	e.Poll()
	e.Unlock()
}

// progress sends what it can and delivers what has come, once, and reports
// whether anything moved.
func (e *Engine) progress() bool {
	sent := len(e.busy) > 0 && e.flush()
	e.delivering = true
	received := e.self.queue.Len() > 0 && e.self.deliver()
	for _, m := range e.meshes {
		if m.Poll() {
			received = true
		}
	}
	e.delivering = false
	if received {
		if len(e.fresh) > 0 {
			e.announceDepartures()
		}
		if len(e.busy) > 0 {
			e.flush()
		}
	}
	return sent || received
}

// flush sends what it can to every peer.
func (e *Engine) flush() (moved bool) {
	for i := 0; i < len(e.busy); i++ { // flushing one peer may add another
		if p := e.busy[i]; p.err == nil && p.flush() {
			moved = true
		}
	}
	e.review()
	return moved
}

// review drops the peers that need no more attention from the busy list, and
// returns the union of the states of the rest.
func (e *Engine) review() (all transport.State) {
	kept := 0
	for _, p := range e.busy {
		var state transport.State
		if p.err == nil {
			state = p.link.State()
		}
		p.busy = state != 0 || p.hasQueued()
		if p.busy {
			all |= state
			e.busy[kept] = p
			kept++
		}
		if p == e.draining && p.drained() {
			e.Notify(&e.changed)
		}
	}
	e.busy = e.busy[:kept]
	return all
}

// host is the engine as its meshes see it.
type host Engine

func (h *host) Deliver(rank int, header *Header, body []byte) error {
	if header.Kind >= kinds {
		return fmt.Errorf("it sent a frame of unknown kind %d", header.Kind)
	}
	if h.finished != nil && header.Kind != kindDepartures {
		return nil
	}
	h.peers[rank].receivedBytes += int64(len(body))
	if err := h.handlers[header.Kind](&h.peers[rank], header, body); err != nil {
		return fmt.Errorf("it sent a malformed frame of kind %d: %w", header.Kind, err)
	}
	return nil
}

func (h *host) Land(rank int, header *Header, n int) []byte { return h.peers[rank].land(header, n) }
func (h *host) StateChanged(rank int)                       { h.peers[rank].markBusy() }
func (h *host) Wake()                                       { (*Engine)(h).wake(true) }
func (h *host) Up(rank int)                                 { (*Engine)(h).linkUp(&h.peers[rank]) }
func (h *host) Down(rank int, cause error)                  { (*Engine)(h).linkDown(&h.peers[rank], cause) }
