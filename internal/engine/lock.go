package engine

import "runtime"

// lockSpins is how often a goroutine tries for the lock before it parks. A
// polling caller lends the lock within a poll or two of being asked.
const lockSpins = 2000

// Lock takes the engine's lock.
func (e *Engine) Lock() {
	if !e.mu.state.CompareAndSwap(0, held) {
		e.contend()
	}
}

func (e *Engine) contend() {
	e.wanting.Add(1)
	e.mu.lock(e.lockSpins)
	e.wanting.Add(-1)
}

// Unlock releases the lock, having arranged that whatever is unfinished goes on
// without the caller.
func (e *Engine) Unlock() {
	if e.dirty || len(e.busy)|e.sleepers|e.awaited != 0 {
		e.prepareIdle(callerRounds, false)
	}
	e.Release()
}

// Release is Unlock for a caller that has left the engine no new work, having used
// nothing of it but lanes and Notify.
func (e *Engine) Release() {
	if !e.mu.state.CompareAndSwap(held, 0) {
		e.releaseToOthers()
	}
}

func (e *Engine) releaseToOthers() {
	e.mu.unlock()
	e.catchUp(callerRounds, false)
}

// lend lets the goroutines that want the lock have it, while the caller keeps
// the role of poller.
func (e *Engine) lend() {
	e.mu.unlock()
	for i := 0; i <= lockSpins && e.wanting.Load() > 0; i++ {
		if i == lockSpins || e.cfg.Oversubscribed {
			runtime.Gosched() // one that parked is queued behind this goroutine
			break
		}
	}
	e.mu.lock(e.lockSpins)
}
