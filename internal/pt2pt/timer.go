package pt2pt

import "time"

// A peerTimer calls a method of a peer under the lock, always the same one. Its zero value is stopped.
type peerTimer struct {
	clock   *time.Timer
	running bool
}

// start sets a timer that is not running, and reports whether it did.
func (t *peerTimer) start(p *peerState, after time.Duration, fire func(*peerState)) bool {
	if t.running {
		return false
	}
	t.running = true
	if t.clock != nil {
		t.clock.Reset(after)
		return true
	}
	t.clock = time.AfterFunc(after, func() {
		p.ep.Engine.Lock()
		defer p.ep.Engine.Unlock()
		if t.running {
			t.running = false
			fire(p)
		}
	})
	return true
}

func (t *peerTimer) stop() {
	if t.running {
		t.running = false
		t.clock.Stop()
	}
}
