package engine

import (
	"fmt"

	"github.com/weft/weft/internal/base/clock"
	"github.com/weft/weft/internal/transport"
)

// Poll makes what progress it can without waiting. Inside the task it does nothing.
func (e *Engine) Poll() {
	if e.closed || e.advancing {
		return
	}
	e.takeOver()
	if e.turn.long {
		e.checkTurn(clock.Now())
	}
	for i := 0; i < callerRounds && e.progress(); i++ {
	}
}

// PollIfSent is Poll only if a neighbour has sent something, which is cheap to see.
func (e *Engine) PollIfSent() {
	if e.rings != nil && e.rings.Await(1) >= 0 {
		e.Poll()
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

// network is the mesh that takes a system call to poll. Beside one that takes none, it is
// polled about as often as it has had traffic lately.
type network struct {
	mesh  transport.Mesh
	quiet int // polls since its last traffic, either way
	skips int // rounds to go before its next poll
}

// maxSkips rounds take a few microseconds, which is ten times as long as one poll.
const maxSkips = 64

func (n *network) isDue() bool { return n.skips <= 0 && n.mesh != nil }

func (e *Engine) markDirty() { e.dirty, e.chores = true, true }

// progress sends what it can and delivers what has come, once, and reports
// whether anything moved.
func (e *Engine) progress() bool {
	e.dirty = true
	moved, _ := e.poll(1)
	return moved
}

// poll is progress for a caller that will poll again. Unless the engine is dirty, it may
// pass over the network, and stops once a wait has ended. Slow says that it did poll that.
func (e *Engine) poll(looks int) (moved, slow bool) {
	e.thorough, e.dirty, e.notified = e.dirty, false, false
	sent := len(e.busy) > 0 && e.flush()
	e.delivering = true
	received := e.self.queue.Len() > 0 && e.self.deliver()
	if sent || received || e.notified || e.task != nil {
		looks = 1
	}
	if e.rings != nil && e.rings.Poll(looks) {
		received = true
	}
	slow = e.network.isDue() || e.thorough && e.network.mesh != nil
	if slow && e.pollNetwork() {
		received = true
	}
	e.network.skips = max(e.network.skips-1, 0)
	e.delivering = false
	if (e.task != nil || e.taskDue) && e.advance() {
		received = true
	}
	if received {
		e.sendAnswers()
		if e.woken {
			e.markDirty() // a mesh delivers only so much at a time, and what woke the rank may remain
		}
	}
	e.woken, e.thorough = e.woken && e.dirty, false
	return sent || received, slow
}

func (e *Engine) pollNetwork() bool {
	const quietPolls = 512 // after so many, the skips are at their most
	n := &e.network
	moved := n.mesh.Poll(1)
	n.quiet, n.skips = min(n.quiet+1, quietPolls), 0
	if moved {
		n.quiet = 0
	} else if e.rings != nil {
		n.skips = maxSkips * n.quiet * n.quiet / (quietPolls * quietPolls)
	}
	return moved
}

// sendAnswers ends a round in which frames were delivered.
func (e *Engine) sendAnswers() {
	if len(e.fresh) > 0 {
		e.announceDepartures()
	}
	e.Flush()
}

// Enough reports whether the poll under way may stop, since a wait has ended.
func (e *Engine) Enough() bool { return e.notified && !e.thorough }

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

// hasUnsent reports whether a busy peer needs more than a knock in due course.
func (e *Engine) hasUnsent() bool {
	for _, p := range e.busy {
		if p.remote || p.err != nil || p.hasQueued() || p.link.State()&^transport.KnockPending != 0 {
			return true
		}
	}
	return false
}

// review drops the peers that need no more attention from the busy list, and
// returns the union of the states of the rest.
func (e *Engine) review() (all transport.State) {
	kept := 0
	for _, p := range e.busy {
		var state transport.State
		if p.err == nil {
			state = p.link.State()
			if p.deferred {
				state |= transport.Buffered
			}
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

func (h *host) Deliver(rank int, header *Header, body []byte) (enough bool, err error) {
	if header.Kind >= kinds {
		return false, fmt.Errorf("it sent a frame of unknown kind %d", header.Kind)
	}
	if h.finished != nil && header.Kind != kindDepartures {
		return false, nil
	}
	from := &h.peers[rank]
	from.ReceivedInline(len(body))
	if err := h.handlers[header.Kind](from, header, body); err != nil {
		return false, fmt.Errorf("it sent a malformed frame of kind %d: %w", header.Kind, err)
	}
	return (*Engine)(h).Enough(), nil
}

func (h *host) Land(rank int, header *Header, n int) []byte { return h.peers[rank].land(header, n) }
func (h *host) StateChanged(rank int)                       { h.peers[rank].markBusy() }
func (h *host) Wake()                                       { (*Engine)(h).wake(true) }
func (h *host) Up(rank int)                                 { (*Engine)(h).linkUp(&h.peers[rank]) }
func (h *host) Troubled(rank int, t transport.Trouble)      { (*Engine)(h).suspect(&h.peers[rank], t) }
func (h *host) Down(rank int, cause error)                  { (*Engine)(h).linkDown(&h.peers[rank], cause) }
