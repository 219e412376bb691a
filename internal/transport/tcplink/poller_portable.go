//go:build (unix || windows) && (!linux || weft_portable)

package tcplink

import (
	"net"
	"runtime"
	"slices"
	"sync"
)

// recallPolls is how many polls with no arming make the watcher stop waiting. The
// system may wake its thread for every message until then.
const recallPolls = 256

// portablePoller asks poll, which every system has, about its sockets. To be woken, it has a
// goroutine, the watcher, block in the same call.
type portablePoller struct {
	mesh      *Mesh
	interrupt *interrupter
	running   sync.WaitGroup

	// Guarded by the engine's lock.
	found      []*link
	blindPolls uint // since the last arming

	mu      sync.Mutex
	changed sync.Cond
	entries []pollEntry
	sockets []*portableSocket // in the same order
	armed   bool
	waiting bool // the watcher is in the call, and has not been interrupted
	closed  bool
}

type portableSocket struct {
	handle
	poller *portablePoller
	link   *link
}

func newPoller(m *Mesh) (poller, error) {
	interrupt, err := newInterrupter()
	if err != nil {
		return nil, err
	}
	p := &portablePoller{mesh: m, interrupt: interrupt}
	p.changed.L = &p.mu
	return p, nil
}

func (p *portablePoller) start() {
	p.running.Go(func() {
		var entries []pollEntry
		for p.awaitArming(&entries) {
			poll(entries, true)
			if entries[0].Revents != 0 {
				p.interrupt.clear()
			}
			if p.endWait(slices.ContainsFunc(entries[1:], func(e pollEntry) bool { return e.Revents != 0 })) {
				p.mesh.host.Wake()
				runtime.Gosched() // those that it has woken would otherwise be queued behind a system call
			}
		}
	})
}

// awaitArming lists what the watcher waits for, unless the poller closes.
func (p *portablePoller) awaitArming(entries *[]pollEntry) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	for !p.armed && !p.closed {
		p.changed.Wait()
	}
	p.waiting = true
	*entries = append(append((*entries)[:0], p.interrupt.entry(false)), p.entries...)
	for i := range *entries {
		(*entries)[i].Revents = 0
	}
	return !p.closed
}

// endWait reports whether to wake the host, which uses up the arming.
func (p *portablePoller) endWait(traffic bool) (wake bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	wake, p.waiting = p.armed && traffic, false
	p.armed = p.armed && !wake
	return wake
}

// update makes a change that the watcher must hear of.
func (p *portablePoller) update(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
	p.recall()
}

// recall ends the watcher's wait. The mutex is held.
func (p *portablePoller) recall() {
	if p.waiting {
		p.waiting = false
		p.interrupt.raise()
	}
}

func (p *portablePoller) watch(on bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.armed = on
	if on {
		p.blindPolls = 0
		p.changed.Signal()
	}
}

func (p *portablePoller) ready(up []*link) []*link {
	p.blindPolls++
	if p.blindPolls != recallPolls && len(up) <= directReads {
		return up
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.blindPolls == recallPolls && !p.armed {
		p.recall()
	}
	p.found = p.found[:0]
	if len(p.entries) > 0 && poll(p.entries, false) {
		for i, s := range p.sockets {
			if p.entries[i].Revents != 0 {
				p.found = append(p.found, s.link)
			}
		}
	}
	return p.found
}

func (p *portablePoller) adopt(c *net.TCPConn, l *link) (socket, error) {
	h, err := newHandle(c)
	if err != nil {
		return nil, err
	}
	s := &portableSocket{h, p, l}
	p.update(func() { p.entries, p.sockets = append(p.entries, s.entry(false)), append(p.sockets, s) })
	return s, nil
}

func (p *portablePoller) close() {
	p.update(func() { p.closed = true })
	p.changed.Signal()
	p.running.Wait()
	p.interrupt.close()
}

func (s *portableSocket) watchRoom(on bool) {
	p := s.poller
	p.update(func() { p.entries[slices.Index(p.sockets, s)] = s.entry(on) })
}

func (s *portableSocket) close() {
	p := s.poller
	p.update(func() {
		i := slices.Index(p.sockets, s)
		p.entries, p.sockets = slices.Delete(p.entries, i, i+1), slices.Delete(p.sockets, i, i+1)
	})
	s.handle.close()
}
