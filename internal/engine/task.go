package engine

import "github.com/weft/weft/internal/transport"

// A Task is work that whoever polls advances. Unlike a handler, it may start transfers,
// and may wait for words in shared memory as well as for frames.
type Task interface {
	// Advance does what can be done without waiting, and reports whether that was anything.
	Advance() bool
}

type tasks struct {
	task      Task
	taskDue   bool // it has work that no event will announce
	advancing bool
}

// SetTask has every poll advance t, until it is set to nil. A rank that sleeps is woken
// for it by the topics that are awaited, through frames or a neighbour's Nudge.
func (e *Engine) SetTask(t Task) { e.task = t }

// TaskDue has the task advanced soon, even if no caller polls.
func (e *Engine) TaskDue() { e.taskDue, e.chores = true, true }

func (e *Engine) advance() (moved bool) {
	if e.advancing {
		return false
	}
	e.taskDue, e.advancing = false, true
	moved = e.task != nil && e.task.Advance()
	e.advancing = false
	return moved
}

// Nudge wakes a neighbour that sleeps on a topic, as a frame of that topic would. It follows
// a store to shared memory and a full barrier. So either the neighbour's last poll before it
// sleeps finds the store, or this finds it asleep.
func (p *Peer) Nudge(topic transport.Topic) { p.inline.Nudge(topic) }

// MaySleep reports whether a Nudge could do anything, and must precede one.
func (p *Peer) MaySleep() bool { return p.interest != nil && p.interest.Load() != 0 }

// Flush sends the frames that links are holding back to merge.
func (e *Engine) Flush() {
	if len(e.busy) > 0 {
		e.flush()
	}
}

// ExpectGoroutine says that one has just been started, which the next waits should let run.
func (e *Engine) ExpectGoroutine() { e.earlyYields = earlyYields }
