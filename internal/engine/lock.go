package engine

import "runtime"

// lockSpins is how often a goroutine tries for the lock before it parks. A
// polling caller lends the lock within a poll or two of being asked.
const lockSpins = 2000

// Lock takes the engine's lock.
func (e *Engine) Lock() {
	if !e.mu.TryLock() {
		e.contend()
	}
}

func (e *Engine) contend() {
	e.wanting.Add(1)
	defer e.wanting.Add(-1)
	for i := 0; i < lockSpins && !e.cfg.Crowded; i++ {
		if e.mu.TryLock() {
			return
		}
	}
	e.mu.Lock()
}

// Unlock releases the lock, having arranged that whatever is unfinished goes on
// without the caller.
func (e *Engine) Unlock() {
	if e.dirty || len(e.busy)|e.sleepers|e.awaited != 0 {
		e.settle(callerRounds, false)
	}
	e.mu.Unlock()
	if e.missed.Load() {
		e.catchUp(callerRounds, false)
	}
}

// lend lets the goroutines that want the lock have it, while the caller keeps
// the role of poller.
func (e *Engine) lend() {
	e.mu.Unlock()
	for i := 0; i <= lockSpins && e.wanting.Load() > 0; i++ {
		if i == lockSpins || e.cfg.Crowded {
			runtime.Gosched() // one that parked is queued behind this goroutine
			break
		}
	}
	e.mu.Lock()
}
