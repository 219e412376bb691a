package osc

import (
	"sync/atomic"

	"github.com/weft/weft/internal/base/fifo"
	"github.com/weft/weft/internal/engine"
	"github.com/weft/weft/internal/rma"
)

// A lockWord is the lock on one rank's part of a window. That rank's handler and
// the origins that have it mapped all change it atomically. The low bits count the
// shared holders.
type lockWord atomic.Uint32

const (
	exclusiveBit = 1 << 31
	// queuedBit is set by the handler while requests wait. It keeps newcomers from
	// overtaking them, and makes whoever releases the lock tell the handler.
	queuedBit = 1 << 30
)

func (l *lockWord) bits() *atomic.Uint32 { return (*atomic.Uint32)(l) }

// take takes the lock if it is free for this kind. Only the first in the queue may
// take it while there is one.
func (l *lockWord) take(kind LockKind, first bool) bool {
	for {
		old := l.bits().Load()
		next, conflicts := old+1, uint32(exclusiveBit|queuedBit)
		if kind == Exclusive {
			next, conflicts = old|exclusiveBit, ^uint32(0)
		}
		if first {
			conflicts &^= queuedBit
		}
		if old&conflicts != 0 {
			return false
		}
		if l.bits().CompareAndSwap(old, next) {
			return true
		}
	}
}

// release gives up one hold. It reports whether there was one, and whether the
// lock is now free with requests waiting.
func (l *lockWord) release(kind LockKind) (wasHeld, queued bool) {
	for {
		old := l.bits().Load()
		next, wasHeld := old-1, old&^(exclusiveBit|queuedBit) != 0
		if kind == Exclusive {
			next, wasHeld = old&^exclusiveBit, old&exclusiveBit != 0
		}
		if !wasHeld || l.bits().CompareAndSwap(old, next) {
			return wasHeld, wasHeld && next == queuedBit
		}
	}
}

// lockQueue holds the requests for this rank's lock, in the order they came.
type lockQueue struct {
	word    *lockWord
	waiting fifo.Queue[lockRequest]
}

type lockRequest struct {
	origin *engine.Peer
	id     uint32 // the reply to it is the grant
	kind   LockKind
}

func (q *lockQueue) join(r lockRequest) {
	q.waiting.Push(r)
	// The bit is set before the lock is looked at, so a release that this misses
	// sees the bit.
	q.word.bits().Or(queuedBit)
	q.grant()
}

// grant lets in the requests at the front for as long as the lock suits them, which
// takes a run of shared ones together.
func (q *lockQueue) grant() {
	for q.waiting.Len() > 0 && q.word.take(q.waiting.At(0).kind, true) {
		r := q.waiting.Pop()
		rma.Reply(r.origin, r.id, nil)
	}
	if q.waiting.Len() == 0 {
		q.word.bits().And(^uint32(queuedBit))
	}
}

// withdraw removes an origin's request, and reports whether it was still waiting.
func (q *lockQueue) withdraw(origin *engine.Peer) (found bool) {
	q.waiting.DeleteFunc(func(r *lockRequest) bool {
		if r.origin != origin {
			return false
		}
		found = true
		rma.Reply(origin, r.id, nil) // which it no longer takes for a grant
		return true
	})
	return found
}
