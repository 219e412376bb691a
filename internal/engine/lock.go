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
	e.mu.lock(e.lockSpins())
	e.wanting.Add(-1)
}

// lockSpins needs no lock. The holder of one may be waiting for this very processor.
func (e *Engine) lockSpins() int {
	if e.contended.Load() {
		return 1
	}
	return lockSpins
}

// Unlock releases the lock, having arranged that whatever is unfinished goes on
// without the caller.
func (e *Engine) Unlock() {
	if e.chores || !e.mu.state.CompareAndSwap(held, 0) {
		e.unlockSlowly()
	}
}

func (e *Engine) unlockSlowly() {
	if e.chores {
		e.leave(callerRounds, false)
	}
	e.mu.unlock()
	e.catchUp(callerRounds, false)
}

// lend lets the goroutines that want the lock have it, while the caller keeps
// the role of poller.
func (e *Engine) lend() {
	sent, spins := e.sent, e.lockSpins()
	e.mu.unlock()
	for i := 0; e.wanting.Load() > 0; i++ {
		if i == spins {
			runtime.Gosched() // one that parked is queued behind this goroutine
			break
		}
	}
	e.mu.lock(spins)
	if e.sent != sent {
		e.earlyYields = earlyYields
	}
}
